// The words that are not among the command's own flags: trtexec's hints, what Stoker cannot do, and slips.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace command {

/// Returns a note if the word is a hint that changes no result. Otherwise throws why it is refused, or which of `known`
/// it may have been meant for.
std::string judge_other_flag(std::string_view word, std::span<const std::string> known);

}  // namespace command
