#include "cuda/codegen/source.h"

#include <fmt/format.h>

#include <algorithm>

#include "cuda/codegen/spelling.h"
#include "ir/levels.h"

namespace stoker::cuda {

using ir::Expr;

namespace {

bool quantises(const ir::Group& group) {
  const auto has_level = [](const Expr& expr) {
    return std::ranges::any_of(find_all(expr, ir::Op::cast),
                               [](const Expr& x) { return ir::is_level_type(x.element()); });
  };
  return std::ranges::any_of(group.stores,
                             [&](const ir::Store& x) { return has_level(x.value) || has_level(x.offset); });
}

}  // namespace

int symbol_count(const ir::Group& group) {
  const auto symbols = symbols_of(group);
  return symbols.empty() ? 0 : symbols.rbegin()->first + 1;
}

std::string print_prelude(const ir::Group& group, int tensor_maps) {
  std::string text = quantises(group) ? "#include \"cuda/kernels/levels.cuh\"\n" : "";
  text +=
      "#include \"cuda/kernels/activations.cuh\"\n"
      "#include \"cuda/kernels/vectors.cuh\"\n\n"
      "using namespace stoker;\n"
      "using namespace stoker::kernels;\n\n"
      "struct Arguments {\n";
  if (tensor_maps > 0) text += fmt::format("  TensorMap maps[{}];\n", tensor_maps);
  for (int number = 0; const ir::Slot& slot : group.slots)
    text += fmt::format("  {}* slot{};\n", info(slot.dtype).name, number++);
  text += "  void* workspace;\n  u64 backwards;\n";
  if (const int symbols = symbol_count(group); symbols > 0) text += fmt::format("  i64 symbols[{}];\n", symbols);
  return text + "};\n\n";
}

std::string print_size(const Expr& size) {
  if (size.args().empty()) return spell_leaf(size);
  std::vector<std::string> operands;
  for (const Expr& arg : size.args()) operands.push_back(print_size(arg));
  return spell_operation(size, std::move(operands));
}

}  // namespace stoker::cuda
