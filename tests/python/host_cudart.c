// The calls of CUDA's runtime that Polygraphy makes, on host memory, so that it can drive the CPU device.
#include <stdlib.h>
#include <string.h>

int cudaMalloc(void** address, size_t size) { return posix_memalign(address, 256, size); }

int cudaFree(void* address) {
  free(address);
  return 0;
}

int cudaMemcpy(void* to, const void* from, size_t size, int direction) {
  memcpy(to, from, size);
  return 0;
}

int cudaMemcpyAsync(void* to, const void* from, size_t size, int direction, void* stream) {
  return cudaMemcpy(to, from, size, direction);
}

int cudaStreamCreate(void** stream) { return cudaMalloc(stream, 1); }
int cudaStreamDestroy(void* stream) { return cudaFree(stream); }
int cudaStreamSynchronize(void* stream) { return 0; }
