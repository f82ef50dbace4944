// An IPluginV2DynamicExt: y[row][k] = x[row][order[k]], in FP32. It keeps its table on the GPU, and uses a workspace.
#include <NvInfer.h>

#include <cstring>
#include <memory>
#include <string>
#include <vector>

using namespace nvinfer1;

namespace {

constexpr const char* kName = "ShuffleColumns";
constexpr const char* kVersion = "1";

__global__ void shuffle_columns(const float* x, float* y, const int32_t* order, int64_t width, int64_t count) {
  for (int64_t k = threadIdx.x; k < count; k += blockDim.x)
    y[blockIdx.x * count + k] = x[blockIdx.x * width + order[k]];
}

class ShuffleColumns final : public IPluginV2DynamicExt {
 public:
  ShuffleColumns(const void* order, size_t count) : order_(count) { std::memcpy(order_.data(), order, bytes()); }

  const char* getPluginType() const noexcept override { return kName; }
  const char* getPluginVersion() const noexcept override { return kVersion; }
  const char* getPluginNamespace() const noexcept override { return namespace_.c_str(); }
  void setPluginNamespace(const char* name) noexcept override { namespace_ = name; }
  IPluginV2DynamicExt* clone() const noexcept override { return new ShuffleColumns(*this); }
  void destroy() noexcept override { delete this; }

  int32_t getNbOutputs() const noexcept override { return 1; }
  DataType getOutputDataType(int32_t, const DataType*, int32_t) const noexcept override { return DataType::kFLOAT; }
  DimsExprs getOutputDimensions(int32_t, const DimsExprs* inputs, int32_t, IExprBuilder& builder) noexcept override {
    return {2, {inputs[0].d[0], builder.constant(order_.size())}};
  }
  bool supportsFormatCombination(int32_t pos, const PluginTensorDesc* all, int32_t, int32_t) noexcept override {
    return all[pos].type == DataType::kFLOAT && all[pos].format == TensorFormat::kLINEAR && all[pos].dims.nbDims == 2;
  }
  void configurePlugin(const DynamicPluginTensorDesc*, int32_t, const DynamicPluginTensorDesc*,
                       int32_t) noexcept override {}
  size_t getWorkspaceSize(const PluginTensorDesc*, int32_t, const PluginTensorDesc* out,
                          int32_t) const noexcept override {
    return output_bytes(out[0]);
  }

  int32_t initialize() noexcept override {
    int32_t* table = nullptr;
    if (const cudaError_t error = cudaMalloc(&table, bytes())) return error;
    table_.reset(table, cudaFree);
    return cudaMemcpy(table, order_.data(), bytes(), cudaMemcpyHostToDevice);
  }
  void terminate() noexcept override { table_.reset(); }

  int32_t enqueue(const PluginTensorDesc* in, const PluginTensorDesc* out, const void* const* inputs,
                  void* const* outputs, void* workspace, cudaStream_t stream) noexcept override {
    if (output_bytes(out[0]) == 0) return 0;
    shuffle_columns<<<in[0].dims.d[0], 128, 0, stream>>>(static_cast<const float*>(inputs[0]),
                                                         static_cast<float*>(workspace), table_.get(), in[0].dims.d[1],
                                                         order_.size());
    return cudaMemcpyAsync(outputs[0], workspace, output_bytes(out[0]), cudaMemcpyDeviceToDevice, stream);
  }

  size_t getSerializationSize() const noexcept override { return bytes(); }
  void serialize(void* buffer) const noexcept override { std::memcpy(buffer, order_.data(), bytes()); }

 private:
  size_t bytes() const { return order_.size() * sizeof(int32_t); }
  static size_t output_bytes(const PluginTensorDesc& out) { return out.dims.d[0] * out.dims.d[1] * sizeof(float); }

  std::vector<int32_t> order_;
  std::shared_ptr<int32_t> table_;  // Clones share it.
  std::string namespace_;
};

class ShuffleColumnsCreator final : public IPluginCreator {
 public:
  const char* getPluginName() const noexcept override { return kName; }
  const char* getPluginVersion() const noexcept override { return kVersion; }
  const char* getPluginNamespace() const noexcept override { return namespace_.c_str(); }
  void setPluginNamespace(const char* name) noexcept override { namespace_ = name; }
  const PluginFieldCollection* getFieldNames() noexcept override { return &names_; }

  IPluginV2* createPlugin(const char*, const PluginFieldCollection* fields) noexcept override {
    return fields->nbFields == 1 ? new ShuffleColumns(fields->fields[0].data, fields->fields[0].length) : nullptr;
  }
  IPluginV2* deserializePlugin(const char*, const void* data, size_t size) noexcept override {
    return new ShuffleColumns(data, size / sizeof(int32_t));
  }

 private:
  PluginField order_{"order", nullptr, PluginFieldType::kINT32};
  PluginFieldCollection names_{1, &order_};
  std::string namespace_;
};

}  // namespace

REGISTER_TENSORRT_PLUGIN(ShuffleColumnsCreator);
