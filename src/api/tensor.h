#pragma once

#include <optional>
#include <string>
#include <vector>

#include "network/network.h"
#include "network/options.h"
#include "stoker/network.h"

namespace stoker::api {

using network::TensorId;

class Draft;
class Layer;

/// A tensor of a Draft.
class Tensor final : public nvinfer1::ITensor {
 public:
  Tensor(Draft& draft, TensorId id);

  /// Throws if the tensor is another draft's.
  TensorId id_in(const Draft& draft) const;
  /// Adds its range. Throws if it is an input or an output that cannot be as it was asked to be.
  void add_to(network::BuildOptions& options) const;

  const char* getName() const noexcept override { return name_.c_str(); }
  void setName(const char* name) noexcept override;
  nvinfer1::Dims getDimensions() const noexcept override;
  void setDimensions(const nvinfer1::Dims& dims) noexcept override;
  const char* getDimensionName(int32_t index) const noexcept override;
  void setDimensionName(int32_t index, const char* name) noexcept override;
  nvinfer1::DataType getType() const noexcept override;
  void setType(nvinfer1::DataType type) noexcept override;

  bool isNetworkInput() const noexcept override;
  bool isNetworkOutput() const noexcept override;
  bool isShapeTensor() const noexcept override;
  bool isExecutionTensor() const noexcept override;

  bool setDynamicRange(float min, float max) noexcept override;
  float getDynamicRangeMin() const noexcept override;
  float getDynamicRangeMax() const noexcept override;
  bool dynamicRangeIsSet() const noexcept override { return range_.has_value(); }
  void resetDynamicRange() noexcept override { range_.reset(); }

  nvinfer1::TensorFormats getAllowedFormats() const noexcept override { return formats_.value_or(kLinear); }
  void setAllowedFormats(nvinfer1::TensorFormats formats) noexcept override { formats_ = formats; }
  nvinfer1::TensorLocation getLocation() const noexcept override;
  void setLocation(nvinfer1::TensorLocation location) noexcept override { location_ = location; }

  Layer* maker = nullptr;
  std::vector<Layer*> readers;
  std::optional<DType> parsed_type;  ///< What parsed nodes expect of an input, whatever its type is set to.
  bool changes_in_loop = false;      ///< A recurrence or a counter. Outside its loop it holds only its first value.

 private:
  static constexpr nvinfer1::TensorFormats kLinear = 1U << static_cast<int>(nvinfer1::TensorFormat::kLINEAR);

  network::Tensor& record() const;
  std::vector<network::Dimension>& input_shape() const;
  nvinfer1::TensorLocation natural_location() const;

  Draft& draft_;
  TensorId id_;
  std::string name_;  ///< A copy whose address holds while the network's tensors move.
  std::optional<std::pair<float, float>> range_;
  std::optional<nvinfer1::TensorFormats> formats_;
  std::optional<nvinfer1::TensorLocation> location_;
};

/// The shape of an input, from extents in which -1 is dynamic.
std::vector<network::Dimension> to_input_shape(const nvinfer1::Dims& dims);

}  // namespace stoker::api
