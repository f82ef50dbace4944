#include "passes/fusion/share_kernels.h"

#include <algorithm>
#include <map>

#include "ir/levels.h"
#include "passes/fusion/assembly.h"

namespace stoker::passes {
namespace {

using ir::Expr;
using ir::Op;

std::optional<float> factor_in(const Expr& expr) {
  const bool scales = (expr.op() == Op::mul || expr.op() == Op::div) && expr.type() == DType::f32;
  const auto factor = scales ? expr.arg(1).real() : std::nullopt;
  return factor ? std::optional(static_cast<float>(*factor)) : std::nullopt;
}

std::vector<float> factors_of(const ir::Group& group) {
  std::vector<float> factors;
  for (const ir::Store& store : group.stores)
    visit(store.value, [&](const Expr& part) {
      if (const auto factor = factor_in(part); factor && std::ranges::count(factors, *factor) == 0)
        factors.push_back(*factor);
    });
  return factors;
}

/// The Group, with these factors read from a new slot.
ir::Group reading(ir::Group group, const std::vector<float>& factors, int buffer) {
  const int slot = static_cast<int>(group.slots.size());
  group.slots.push_back({buffer, DType::f32, std::ssize(factors), true});
  for (ir::Store& store : group.stores)
    store.value = rewrite(store.value, [&](const Expr& part) -> std::optional<Expr> {
      const auto found = std::ranges::find(factors, factor_in(part));
      if (found == factors.end()) return std::nullopt;
      return apply(part.op(), {part.arg(0), ir::load(slot, DType::f32, {found - factors.begin()})});
    });
  return group;
}

struct Member {
  ir::Group* group;
  std::vector<float> factors;
};

void share(const std::vector<Member>& family, std::vector<ir::Buffer>& buffers) {
  std::vector<size_t> varying;
  for (size_t k = 0; k < family[0].factors.size(); ++k)
    if (std::ranges::any_of(family, [&](const Member& x) { return x.factors[k] != family[0].factors[k]; }))
      varying.push_back(k);
  if (varying.empty()) return;
  for (const Member& member : family) {
    std::vector<float> factors;
    for (const size_t k : varying) factors.push_back(member.factors[k]);
    *member.group = reading(std::move(*member.group), factors, static_cast<int>(buffers.size()));
    buffers.push_back(constant_buffer(std::move(factors)));
  }
}

}  // namespace

void share_kernels(ir::Program& program) {
  if (std::ranges::none_of(program.buffers, ir::is_level_type, &ir::Buffer::dtype)) return;
  std::map<Hash, std::vector<Member>> families;
  for (auto* groups : {&program.setup, &program.steps})
    for (ir::Group& group : *groups)
      if (const std::vector<float> factors = factors_of(group); !factors.empty())
        families[hash_of(to_string(reading(group, factors, 0)))].push_back({&group, factors});
  for (const auto& [key, family] : families) share(family, program.buffers);
}

}  // namespace stoker::passes
