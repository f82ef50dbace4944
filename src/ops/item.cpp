#include "ops/item.h"

#include "base/error.h"

namespace stoker::ops {

const Tensor& as_tensor(const Item& item) {
  STOKER_CHECK(std::holds_alternative<Tensor>(item), "expected a tensor, but found {}",
               std::holds_alternative<Sequence>(item) ? "a sequence" : "an empty optional");
  return std::get<Tensor>(item);
}

std::vector<Tensor> Items::tensors() const {
  std::vector<Tensor> tensors;
  for (const Item& item : *this) tensors.push_back(as_tensor(item));
  return tensors;
}

}  // namespace stoker::ops
