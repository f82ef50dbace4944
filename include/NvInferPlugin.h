// The plugins that come with the library.
#pragma once

#include "NvInfer.h"

/// Registers creators for the plugins that Stoker has as operators, such as EfficientNMS_TRT, under `libNamespace`.
/// `logger` is an ILogger, or null. Models and engines that use them do not need the call.
extern "C" STOKER_API bool initLibNvInferPlugins(void* logger, const char* libNamespace) noexcept;
