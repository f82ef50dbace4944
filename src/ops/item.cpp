#include "ops/item.h"

#include "base/error.h"

namespace stoker::ops {

const Tensor& as_tensor(const Item& item) {
  STOKER_CHECK(std::holds_alternative<Tensor>(item), "expected a tensor, but found {}",
               std::holds_alternative<Nothing>(item) ? "an empty optional" : "a sequence");
  return std::get<Tensor>(item);
}

Expr length_of(const Item& sequence) {
  const auto* packed = std::get_if<PackedSequence>(&sequence);
  return packed ? packed->length() : std::get<Sequence>(sequence).size();
}

std::vector<Tensor> Items::tensors() const {
  std::vector<Tensor> tensors;
  for (const Item& item : *this) tensors.push_back(as_tensor(item));
  return tensors;
}

}  // namespace stoker::ops
