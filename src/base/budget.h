#pragma once

#include <cstdint>

namespace stoker {

/// The bytes that an environment variable allows. It counts mebibytes, as the default does.
uint64_t budget_from_environment(const char* variable, uint32_t default_mebibytes);

}  // namespace stoker
