#include "api/network.h"

#include "api/values.h"

namespace stoker::api {

using namespace nvinfer1;

const char* Network::getName() const noexcept { return draft_->network().name.c_str(); }

void Network::setName(const char* name) noexcept {
  attempt(draft_->log(), __func__, [&] { draft_->network().name = required(name, "the name"); });
}

int32_t Network::getNbInputs() const noexcept { return static_cast<int32_t>(draft_->network().inputs.size()); }

ITensor* Network::getInput(int32_t index) const noexcept {
  return guard(draft_->log(), __func__, nullptr,
               [&] { return &draft_->face(item_at(draft_->network().inputs, index, "input")); });
}

int32_t Network::getNbOutputs() const noexcept { return static_cast<int32_t>(draft_->network().outputs.size()); }

ITensor* Network::getOutput(int32_t index) const noexcept {
  return guard(draft_->log(), __func__, nullptr,
               [&] { return &draft_->face(item_at(draft_->network().outputs, index, "output")); });
}

ITensor* Network::addInput(const char* name, DataType type, const Dims& dims) noexcept {
  return guard(draft_->log(), __func__, nullptr, [&] {
    const TensorId id = draft_->add_tensor({required(name, "the name"), to_dtype(type), to_input_shape(dims)});
    draft_->network().inputs.push_back(id);
    return &draft_->face(id);
  });
}

void Network::markOutput(ITensor& tensor) noexcept {
  attempt(draft_->log(), __func__, [&] {
    const TensorId id = draft_->id_of(tensor);
    if (!tensor.isNetworkOutput()) draft_->network().outputs.push_back(id);
  });
}

void Network::unmarkOutput(ITensor& tensor) noexcept {
  attempt(draft_->log(), __func__, [&] {
    const TensorId id = draft_->id_of(tensor);
    std::erase(draft_->network().outputs, id);
    if (!tensor.isNetworkInput()) draft_->network().tensors[id].dtype.reset();
    draft_->edited(id);
  });
}

}  // namespace stoker::api
