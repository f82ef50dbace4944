#include "cuda/runtime/kernel_headers.h"

#include <algorithm>

namespace stoker::cuda {
namespace {

constexpr KernelHeader kHeaders[] = {
#include "kernel_headers.inc"
};

void collect(std::string_view text, std::vector<const KernelHeader*>& found) {
  constexpr std::string_view kDirective = "#include \"";
  for (size_t at = text.find(kDirective); at != std::string_view::npos; at = text.find(kDirective)) {
    text.remove_prefix(at + kDirective.size());
    const auto* header = std::ranges::find(kHeaders, text.substr(0, text.find('"')), &KernelHeader::name);
    if (header == std::end(kHeaders) || std::ranges::count(found, header) != 0) continue;
    found.push_back(header);
    collect(header->text, found);
  }
}

}  // namespace

std::vector<const KernelHeader*> headers_included_by(std::string_view source) {
  std::vector<const KernelHeader*> found;
  collect(source, found);
  return found;
}

}  // namespace stoker::cuda
