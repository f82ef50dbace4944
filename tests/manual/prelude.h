// What the manual's C++ examples take for granted.
#include <NvOnnxParser.h>
#include <stoker.h>

#include <memory>
#include <vector>

using namespace nvinfer1;

extern ILogger& logger;
extern IBuilder* builder;
extern IBuilderConfig* config;
extern INetworkDefinition* network;
extern ICudaEngine* engine;
extern IExecutionContext* context;
extern cudaStream_t stream;
extern void *image, *logits;
extern Weights kernel, bias;
extern const float* values;
extern int64_t count;
extern std::vector<char> bytes;

#if !__has_include(<cuda_runtime_api.h>)
enum { cudaSuccess };
int cudaMalloc(void** memory, size_t size);
int cudaFree(void* memory);
#endif
