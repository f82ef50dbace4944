#include "base/budget.h"

#include <charconv>

#include "base/error.h"
#include "base/os.h"

namespace stoker {

uint64_t budget_from_environment(const char* variable, uint32_t default_mebibytes) {
  const std::string text = os::environment(variable).value_or(std::to_string(default_mebibytes));
  uint32_t mebibytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), mebibytes);
  STOKER_CHECK(error == std::errc() && end == text.data() + text.size(), "{} must be a whole number, but it is '{}'",
               variable, text);
  return uint64_t{mebibytes} << 20;
}

}  // namespace stoker
