#include "cuda/codegen/source.h"

#include <fmt/format.h>

#include <algorithm>

#include "cuda/codegen/spelling.h"

namespace stoker::cuda {

using ir::Expr;

int symbol_count(const ir::Group& group) {
  int count = 0;
  const auto note = [&](const Expr& expr) {
    for (const Expr& symbol : find_all(expr, ir::Op::symbol)) count = std::max(count, symbol.id() + 1);
  };
  std::ranges::for_each(group.domain, note);
  for (const ir::Slot& slot : group.slots) note(slot.count);
  for (const ir::Store& store : group.stores) note(store.offset), note(store.value);
  for (const ir::View* view : group.views()) {
    note(view->offset);
    std::ranges::for_each(view->shape, note);
    std::ranges::for_each(view->strides, note);
  }
  if (const auto* product = group.as<ir::Product>())
    for (const ir::WindowAxis& axis : product->window) note(axis.before), note(axis.after);
  if (const auto* attention = group.as<ir::FusedAttention>()) note(attention->options.causal.value_or(0));
  return count;
}

std::string print_prelude(const ir::Group& group, int tensor_maps) {
  std::string text =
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
