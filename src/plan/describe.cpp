#include "plan/describe.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "plan/sizes.h"

namespace stoker::plan {
namespace {

std::string product_sizes(const ir::Group& group, const ir::Product& product, std::span<const int64_t> symbols) {
  const Extents domain = evaluate_all(group.domain, symbols);
  std::string text = info(group.slots[product.a.slot].dtype).name;
  if (domain[0] != 1) text += fmt::format(" {}={}", product.window.empty() ? "batch" : "groups", domain[0]);
  text += fmt::format(" m={} n={} k={}", domain[1], domain[2], ir::evaluate(product.depth(), symbols));
  if (product.packing) text += fmt::format(" weights={}-bit", product.packing->bits);
  if (product.window.empty()) return text;
  Extents sizes, strides;
  for (const ir::WindowAxis& axis : product.window) {
    sizes.push_back(axis.size);
    strides.push_back(axis.stride);
  }
  return text + fmt::format(" window={} stride={}", to_string(sizes), to_string(strides));
}

std::string plain_sizes(const ir::Group& group, std::span<const int64_t> symbols) {
  std::set<int64_t> reduced;
  for (const ir::Store& store : group.stores) {
    for (const ir::Expr& reduction : ir::find_all(store.value, ir::Op::reduce)) {
      const ir::Expr extent = reduction.extent();
      const bool varies = extent.indices() != 0 || extent.has(ir::Op::counter) || extent.has(ir::Op::load);
      reduced.insert(varies ? extent.bounds().high : ir::evaluate(extent, symbols));
    }
  }
  std::string text = to_string(evaluate_all(group.domain, symbols));
  if (!group.stores.empty()) text = fmt::format("{} {}", info(group.slots[group.stores[0].slot].dtype).name, text);
  return reduced.empty() ? text : fmt::format("{} reduce={}", text, fmt::join(reduced, ","));
}

}  // namespace

std::string name_of(const ir::Group& group) {
  constexpr size_t kMostNames = 6;
  const std::span<const std::string> origins = group.origins;
  if (origins.empty()) return "(copy)";
  if (origins.size() <= kMostNames) return fmt::format("{}", fmt::join(origins, " + "));
  return fmt::format("{} + {} more + {}", fmt::join(origins.first(kMostNames - 2), " + "),
                     origins.size() - (kMostNames - 1), origins.back());
}

std::string kind_of(const ir::Group& group) {
  if (const auto* product = group.as<ir::Product>()) return product->window.empty() ? "MatMul" : "Convolution";
  if (group.as<ir::FusedAttention>()) return "Attention";
  if (group.as<ir::RowSort>()) return "Sort";
  if (group.as<ir::RowSuppression>()) return "NMS";
  if (group.as<ir::ExternCall>()) return "Plugin";
  const auto reduces = [](const ir::Store& store) { return store.value.has(ir::Op::reduce); };
  return std::ranges::any_of(group.stores, reduces) ? "Reduction" : "Pointwise";
}

std::string sizes_of(const ir::Group& group, std::span<const int64_t> symbols) {
  const auto type = [&](const ir::View& view) { return info(group.slots[view.slot].dtype).name; };
  const auto shape = [&](const ir::View& view) { return to_string(evaluate_all(view.shape, symbols)); };
  if (const auto* product = group.as<ir::Product>()) return product_sizes(group, *product, symbols);
  if (const auto* attention = group.as<ir::FusedAttention>())
    return fmt::format("{} q={} v={}{}", type(attention->q), shape(attention->q), shape(attention->v),
                       attention->mask ? " masked" : "");
  if (const auto* sort = group.as<ir::RowSort>())
    return fmt::format("{} {} to {}", type(sort->values), shape(sort->values), shape(sort->positions));
  if (const auto* suppression = group.as<ir::RowSuppression>())
    return fmt::format("{} to {}", shape(suppression->scores), shape(suppression->positions));
  if (const auto* call = group.as<ir::ExternCall>())
    return fmt::format("{} {} to {}", type(call->inputs[0]), shape(call->inputs[0]), shape(call->outputs[0]));
  return plain_sizes(group, symbols);
}

std::string precision_of(const ir::Group& group) {
  if (const auto* product = group.as<ir::Product>()) {
    const std::string type = product->tf32 ? "TF32" : info(group.slots[product->a.slot].dtype).label;
    return product->packing ? fmt::format("{} with {}-bit weights", type, product->packing->bits) : type;
  }
  if (const auto* attention = group.as<ir::FusedAttention>())
    return attention->tf32 ? "TF32" : info(group.slots[attention->q.slot].dtype).label;
  const auto width = [&](int slot) {
    return std::pair(is_real(group.slots[slot].dtype), size_of(group.slots[slot].dtype));
  };
  const std::vector<int> written = group.written_slots();
  return written.empty() ? "" : info(group.slots[std::ranges::max(written, {}, width)].dtype).label;
}

bool stays_wide(const ir::Group& group, const ir::Program& program) {
  const auto* product = group.as<ir::Product>();
  if (product != nullptr && group.slots[product->a.slot].dtype == DType::f32) return true;
  return std::ranges::any_of(group.written_slots(), [&](int slot) {
    const ir::Buffer& buffer = program.buffers[group.slots[slot].buffer];
    return buffer.dtype == DType::f32 && buffer.kind == ir::Buffer::Kind::temporary;
  });
}

}  // namespace stoker::plan
