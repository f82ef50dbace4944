// Enough of a driver, and of cuDNN, to be refused. Environment variables set what it claims.
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

int setting(const char* name) { return std::stoi(std::getenv(name)); }

template <class T>
int answer(T* result, T value) {
  *result = value;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int cuDriverGetVersion(int* version) { return answer(version, setting("FAKE_VERSION")); }
int cuInit(unsigned /*flags*/) { return setting("FAKE_STATUS"); }
int cuGetErrorName(int /*status*/, const char** name) { return answer(name, "FAKE_ERROR"); }
int cuGetErrorString(int /*status*/, const char** text) { return answer(text, "it is a fake"); }
int cuDeviceGetCount(int* count) { return answer(count, 1); }
int cuDeviceGet(int* device, int ordinal) { return answer(device, ordinal); }
int cuDeviceGetName(char* name, int size, int /*device*/) { return std::snprintf(name, size, "Fake") < 0; }
int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  constexpr int kMajor = 75;
  return answer(value, attribute == kMajor ? setting("FAKE_MAJOR") : 0);
}
int cuDevicePrimaryCtxRetain(void** /*context*/, int /*device*/) { return 0; }
int cudnnCreate(void** /*handle*/) { std::abort(); }
size_t cudnnGetCudartVersion() { return 99000; }
}
// NOLINTEND(readability-identifier-naming)
