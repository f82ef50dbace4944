// Groups, in words for logs and profiles.
#pragma once

#include <span>
#include <string>

#include "ir/program.h"

namespace stoker::plan {

/// The network nodes that it came from, as in "conv1 + relu1". A long list is cut short.
std::string name_of(const ir::Group& group);

/// "Convolution", "MatMul", "Attention", "Sort", "NMS", "Plugin", "Reduction" or "Pointwise".
std::string kind_of(const ir::Group& group);

/// The sizes of its problem, as in "f16 m=3136 n=64 k=64 window=3x3 stride=1x1".
std::string sizes_of(const ir::Group& group, std::span<const int64_t> symbols);

/// What a product or attention reads, such as "FP16" or "TF32". For another Group, the widest type that it stores.
std::string precision_of(const ir::Group& group);

/// Whether the Group multiplies FP32, or stores it for other Groups.
bool stays_wide(const ir::Group& group, const ir::Program& program);

}  // namespace stoker::plan
