// A network's weights by name, those of its subgraphs too.
#pragma once

#include <map>
#include <string>

#include "network/network.h"

namespace stoker::network {

using NamedWeights = std::map<std::string, HostTensor>;

/// Whether the weights stand for FP32 ones, which an engine has rounded to 16 bits.
inline bool is_stored_narrow(const Tensor& tensor) {
  return tensor.weights && tensor.dtype == DType::f32 &&
         (tensor.weights->dtype == DType::f16 || tensor.weights->dtype == DType::bf16);
}

/// Subgraphs may use a name again; its later holders are then listed as "name#2", "name#3" and so on.
NamedWeights named_weights(const Network& network);

/// The same with no data, and with the types that the weights had before any were rounded.
NamedWeights weight_prototypes(const Network& network);

/// The names are those that `named_weights` gives.
Network with_weights(Network network, const NamedWeights& replacements);

}  // namespace stoker::network
