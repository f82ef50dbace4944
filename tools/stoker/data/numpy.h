// NumPy's files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/array.h"

namespace command {

/// The type itself if NumPy has it, or else one that holds all its values.
nvinfer1::DataType numpy_type_for(nvinfer1::DataType type);

bool is_npy(std::string_view file);
Array read_npy(std::string_view file);

/// The arrays of numbers in a .npz file, or the one of a .npy file, which is then named after it. Errors name the file.
std::vector<NamedArray> read_arrays(const std::string& path);

/// NumPy has no BF16, so such arrays are widened to FP32.
void write_npz(const std::string& path, const std::vector<NamedArray>& arrays);

}  // namespace command
