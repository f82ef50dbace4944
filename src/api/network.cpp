#include "api/network.h"

#include "api/values.h"
#include "stoker/builder.h"

namespace stoker::api {

Network::Network(uint32_t flags, Channel channel)
    : WithChannel(std::move(channel)),
      flags_(flags),
      draft_(std::make_shared<Draft>(getFlag(NetworkDefinitionCreationFlag::kSTRONGLY_TYPED), log())) {}

std::vector<TensorId> Network::ids_of(std::span<ITensor* const> tensors) const {
  std::vector<TensorId> ids;
  for (ITensor* tensor : tensors) ids.push_back(draft_->id_of(*required(tensor, "an input")));
  return ids;
}

std::vector<ITensor*> Network::listed(ITensor* const* tensors, int32_t count) {
  return {tensors, tensors + (tensors == nullptr ? 0 : std::max(count, 0))};
}

bool Network::getFlag(NetworkDefinitionCreationFlag flag) const noexcept {
  const auto position = static_cast<uint32_t>(flag);
  return position < 32 && (flags_ >> position & 1) != 0;
}

int32_t Network::getNbLayers() const noexcept { return static_cast<int32_t>(draft_->layers().size()); }

ILayer* Network::getLayer(int32_t index) const noexcept {
  return guard(log(), __func__, nullptr, [&] { return item_at(draft_->layers(), index, "layer"); });
}

const char* Network::getName() const noexcept { return draft_->network().name.c_str(); }

void Network::setName(const char* name) noexcept {
  attempt(log(), __func__, [&] { draft_->network().name = required(name, "the name"); });
}

int32_t Network::getNbInputs() const noexcept { return static_cast<int32_t>(draft_->network().inputs.size()); }

ITensor* Network::getInput(int32_t index) const noexcept {
  return guard(log(), __func__, nullptr,
               [&] { return &draft_->face(item_at(draft_->network().inputs, index, "input")); });
}

int32_t Network::getNbOutputs() const noexcept { return static_cast<int32_t>(draft_->network().outputs.size()); }

ITensor* Network::getOutput(int32_t index) const noexcept {
  return guard(log(), __func__, nullptr,
               [&] { return &draft_->face(item_at(draft_->network().outputs, index, "output")); });
}

ITensor* Network::addInput(const char* name, DataType type, const Dims& dims) noexcept {
  return guard(log(), __func__, nullptr, [&] {
    const TensorId id = draft_->add_tensor({required(name, "the name"), to_dtype(type), to_input_shape(dims)});
    draft_->network().inputs.push_back(id);
    return &draft_->face(id);
  });
}

void Network::markOutput(ITensor& tensor) noexcept {
  attempt(log(), __func__, [&] {
    const TensorId id = draft_->id_of(tensor);
    if (!tensor.isNetworkOutput()) draft_->network().outputs.push_back(id);
    draft_->edited(id);
  });
}

void Network::unmarkOutput(ITensor& tensor) noexcept {
  attempt(log(), __func__, [&] {
    const TensorId id = draft_->id_of(tensor);
    std::erase(draft_->network().outputs, id);
    if (!tensor.isNetworkInput()) draft_->network().tensors[id].dtype.reset();
    draft_->edited(id);
  });
}

bool Network::setWeightsName(Weights weights, const char* name) noexcept {
  return attempt(log(), __func__, [&] {
    STOKER_CHECK(*required(name, "the name") != '\0', "the name of weights cannot be empty");
    draft_->name_weights(required(weights.values, "the address of the weights"), name);
  });
}

}  // namespace stoker::api
