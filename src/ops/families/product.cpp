// Matrix products, and Einsum, which comes down to them.
#include <algorithm>
#include <cctype>
#include <map>

#include "ops/table.h"

namespace stoker::ops {
namespace {

/// NumPy's matmul: a vector stands for a matrix of one row or column, and the leading axes broadcast.
Tensor multiply(Node& node, const Tensor& a, const Tensor& b) {
  STOKER_CHECK(a.rank() > 0 && b.rank() > 0, "scalars cannot be multiplied as matrices");
  if (b.rank() == 1) {
    const Tensor y = multiply(node, a, b.reshaped({b.extent(0), 1}));
    return y.reshaped(part(y.shape(), 0, y.rank() - 1));
  }
  if (a.rank() == 1) {
    const Tensor y = multiply(node, a.reshaped({1, a.extent(0)}), b);
    return y.reshaped(join({part(y.shape(), 0, y.rank() - 2), {y.extent(-1)}}));
  }
  if (b.rank() == 2) return node.matmul(a, b);
  const Shape batch = node.broadcast(part(a.shape(), 0, a.rank() - 2), part(b.shape(), 0, b.rank() - 2));
  const auto stacked = [&](const Tensor& x) { return x.broadcast_to(join({batch, part(x.shape(), x.rank() - 2)})); };
  return node.matmul(stacked(a), stacked(b));
}

Results grouped_matmul(Node& node) {
  const Tensor x = node.input(0);
  const Tensor stated = node.input(1);
  const Tensor groups = node.input(2);
  const std::optional<Tensor> bias = node.optional_input(3);
  const Tensor weights = node.flag("transB") ? stated.swapped(1, 2) : stated;
  node.require_shape(weights, {weights.extent(0), x.extent(-1), weights.extent(-1)}, "'weights'");
  node.require_shape(groups, {x.extent(0), groups.extent(-1)}, "'group_indices'");
  node.require(either(less(0, weights.extent(0)), equal(groups.count(), 0)), "there are no groups to select");
  if (bias) node.require_shape(*bias, {weights.extent(0), weights.extent(2)}, "'bias'");
  const Shape shape = join({groups.shape(), {weights.extent(2)}});
  return node.map(common_type({x, weights, bias.value_or(x)}), shape, [&](const Index& i) {
    const Expr group = confine(groups({i[0], i[1]}), weights.extent(0));
    const Expr total = sum(x.extent(1), [&](const Expr& k) { return x({i[0], k}) * weights({group, k, i[2]}); });
    return bias ? total + (*bias)({group, i[2]}) : total;
  });
}

Results gemm(Node& node) {
  const auto operand = [&](int position, const char* transposed) {
    const Tensor x = node.input(position);
    return node.flag(transposed) && x.rank() > 1 ? x.swapped(-2, -1) : x;
  };
  const Tensor a = operand(0, "transA");
  const Tensor b = operand(1, "transB");
  STOKER_CHECK(b.rank() == 2, "B must be a matrix, but is {}", b.describe());
  const std::optional<Tensor> c = node.optional_input(2);
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  if (alpha == 1 && beta == 1 && a.rank() > 1 && c && c->shape() == Shape{b.extent(1)}) return node.matmul(a, b, c);

  const Tensor y = multiply(node, a, b);
  const Tensor addend = node.stretch(c.value_or(y), y.shape());
  const auto times = [](const Expr& x, double factor) {
    return factor == 1 ? x : is_real(x.type()) ? x * factor : cast(cast(x, DType::f64) * factor, x.type());
  };
  return node.map(common_type({y, addend}), y.shape(), [&](const Index& i) {
    return c && beta != 0 ? times(y(i), alpha) + times(addend(i), beta) : times(y(i), alpha);
  });
}

/// An Einsum's operands, with a letter for each axis. The axes under an ellipsis get small numbers for letters.
class Contraction {
 public:
  struct Term {
    Tensor tensor;
    std::string labels;
  };

  explicit Contraction(Node& node) : node_(node) {}

  Term add(const Tensor& tensor, const std::string& labels) {
    STOKER_CHECK(labels.size() == tensor.rank(), "the equation gives {} axes to {}", labels.size(), tensor.describe());
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      Expr& extent = extents_.try_emplace(labels[axis], 1).first->second;
      extent = node_.broadcast({extent}, {tensor.extent(axis)})[0];
    }
    return {tensor, labels};
  }

  /// The term with one axis for each group of labels, summed over the labels that are in no group.
  Tensor arrange(const Term& term, const std::vector<std::string>& groups) const {
    std::string order;
    Shape shape;
    for (const std::string& group : groups) {
      order += group;
      shape.push_back(product(shape_of(group)));
    }
    const std::string summed = those(term.labels, [&](char label) { return !holds(order, label); });
    order += summed;
    return node_.map(term.tensor.dtype(), shape, [&](const Index& i) {
      Index kept;
      for (size_t axis = 0; axis < groups.size(); ++axis)
        kept = join({kept, unflatten(i[axis], shape_of(groups[axis]))});
      if (summed.empty()) return element(term, order, kept);
      return sum(product(shape_of(summed)), [&](const Expr& k) {
        return element(term, order, join({kept, unflatten(k, shape_of(summed))}));
      });
    });
  }

  /// The product of two terms, with those of their labels that are `needed` later.
  Term multiply(const Term& a, const Term& b, const std::string& needed) const {
    const std::string batch = those(a.labels, [&](char c) { return holds(b.labels, c) && holds(needed, c); });
    const std::string inner = those(a.labels, [&](char c) { return holds(b.labels, c) && !holds(needed, c); });
    const std::string rows = those(a.labels, [&](char c) { return !holds(b.labels, c) && holds(needed, c); });
    const std::string columns = those(b.labels, [&](char c) { return !holds(a.labels, c) && holds(needed, c); });
    const auto matrices = [&](const Term& term, const std::string& down, const std::string& across) {
      std::vector<std::string> groups = singly(batch);
      groups.insert(groups.end(), {down, across});
      return arrange(term, groups);
    };
    const Tensor left = matrices(a, rows, inner);
    const Tensor right = matrices(b, inner, columns);
    const Tensor result = inner.empty() ? outer_product(left, right) : node_.matmul(left, right);
    return {result.reshaped(shape_of(batch + rows + columns)), batch + rows + columns};
  }

  static std::vector<std::string> singly(const std::string& labels) {
    std::vector<std::string> groups;
    for (const char label : labels) groups.emplace_back(1, label);
    return groups;
  }

  static bool holds(const std::string& labels, char label) { return labels.find(label) != std::string::npos; }

  /// The labels that pass the test, once each.
  static std::string those(const std::string& labels, const std::function<bool(char)>& test) {
    std::string chosen;
    for (const char label : labels)
      if (test(label) && !holds(chosen, label)) chosen += label;
    return chosen;
  }

 private:
  Shape shape_of(const std::string& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(extents_.at(label));
    return shape;
  }

  /// The term's element where the labels of `order` have the values `positions`.
  Expr element(const Term& term, const std::string& order, const Index& positions) const {
    Index index;
    for (const char label : term.labels) index.push_back(positions[order.find(label)]);
    return term.tensor.broadcast_at(index, shape_of(term.labels));
  }

  Tensor outer_product(const Tensor& column, const Tensor& row) const {
    const int last = row.rank() - 1;
    return node_.map(row.dtype(), with(column.shape(), last, row.extent(last)),
                     [&](const Index& i) { return column(with(i, last, 0)) * row(with(i, last - 1, 0)); });
  }

  Node& node_;
  std::map<char, Expr> extents_;
};

constexpr std::string_view kEllipsis = "...";

/// Replaces an ellipsis by the labels count, ..., 2, 1, so that ellipses of any length line up at their ends.
std::string expand_labels(std::string labels, int64_t count) {
  const size_t at = labels.find(kEllipsis);
  if (at != std::string::npos) labels.erase(at, kEllipsis.size());
  STOKER_CHECK(std::ranges::all_of(labels, [](unsigned char c) { return std::isalpha(c) != 0; }),
               "the equation's term '{}' is not made of letters", labels);
  for (char label = 1; at != std::string::npos && label <= count; ++label) labels.insert(at, 1, label);
  return labels;
}

Results einsum(Node& node) {
  std::string equation = node.text("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string pending = equation.substr(0, arrow) + ',';
  common_type(node.inputs());
  STOKER_CHECK(std::ranges::count(pending, ',') == node.inputs().size(), "the equation '{}' does not have {} operands",
               equation, node.inputs().size());

  Contraction contraction(node);
  std::vector<Contraction::Term> terms;
  std::string all;
  for (const Tensor& operand : node.inputs()) {
    const std::string written = pending.substr(0, pending.find(','));
    pending.erase(0, written.size() + 1);
    terms.push_back(
        contraction.add(operand, expand_labels(written, operand.rank() - std::ssize(written) + std::ssize(kEllipsis))));
    all += terms.back().labels;
  }

  std::string implied = Contraction::those(all, [&](char c) { return c >= 'A' && std::ranges::count(all, c) == 1; });
  std::ranges::sort(implied);
  const std::string output = expand_labels(arrow == std::string::npos ? "..." + implied : equation.substr(arrow + 2),
                                           std::ssize(Contraction::those(all, [](char c) { return c < 'A'; })));
  STOKER_CHECK(output == Contraction::those(output, [&](char c) { return Contraction::holds(all, c); }),
               "the result of '{}' repeats a letter, or has one that no operand has", equation);

  Contraction::Term result = terms[0];
  for (size_t next = 1; next < terms.size(); ++next) {
    std::string needed = output;
    for (size_t later = next + 1; later < terms.size(); ++later) needed += terms[later].labels;
    result = contraction.multiply(result, terms[next], needed);
  }
  return contraction.arrange(result, Contraction::singly(output));
}

}  // namespace

Family product_operators() {
  return {
      {"Einsum", einsum},
      {"Gemm", gemm},
      {"GroupedMatMul", grouped_matmul},
      {"MatMul", [](Node& node) { return multiply(node, node.input(0), node.input(1)); }},
  };
}

}  // namespace stoker::ops
