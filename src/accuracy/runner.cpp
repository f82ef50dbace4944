#include "accuracy/runner.h"

#include <algorithm>
#include <cstring>

#include "ir/element_type.h"

namespace stoker::accuracy {
namespace {

/// A Runner keeps every tensor on the device, each in memory of its own.
network::BuildOptions with_plain_ports(network::BuildOptions options) {
  options.shape_values.clear();
  options.aliases.clear();
  return options;
}

}  // namespace

Runner::Runner(const network::Network& network, const network::BuildOptions& options, const Device& device,
               const Log& log)
    : engine_(engine::Engine::load(engine::build(network, with_plain_ports(options), {.opened = device}, log),
                                   {.opened = device}, {})),
      buffers_(engine_->ports().size()),
      stream_(device->create_stream()),
      context_(engine_) {}

void* Runner::reserve(int port, size_t bytes) {
  Buffer& buffer = buffers_[port];
  if (bytes > buffer.bytes) buffer = {engine_->device().allocate(bytes), bytes};
  return buffer.memory.get();
}

Tensors Runner::run(const Tensors& inputs) {
  plan::Device& device = engine_->device();
  const int first_output = static_cast<int>(inputs.size());
  for (int port = 0; port < first_output; ++port) {
    const Bytes& data = inputs[port].data;
    context_.set_input_shape(port, inputs[port].shape);
    context_.set_address(port, reserve(port, data.size()));
    if (!data.empty()) device.upload(context_.address(port), data.data(), data.size());
  }
  for (int port = first_output; port < std::ssize(buffers_); ++port) {
    context_.set_allocator(port, [this, port](const Extents& shape, size_t bytes) {
      void* address = reserve(port, bytes);
      buffers_[port].shape = shape;
      return address;
    });
  }
  context_.set_replay(false);
  context_.enqueue(stream_.get());
  device.synchronize(stream_.get());

  Tensors outputs;
  for (int port = first_output; port < std::ssize(buffers_); ++port) {
    const DType dtype = engine_->ports()[port].dtype;
    std::vector<std::byte> data(element_count(buffers_[port].shape) * size_of(dtype));
    if (!data.empty()) device.download(data.data(), buffers_[port].memory.get(), data.size());
    outputs.push_back({dtype, buffers_[port].shape, Bytes::adopt(std::move(data))});
  }
  return outputs;
}

double Runner::milliseconds() {
  constexpr size_t kFewestRuns = 3;
  constexpr size_t kMostRuns = 200;
  constexpr double kEnoughMilliseconds = 200;
  const auto start = engine_->device().create_event();
  const auto end = engine_->device().create_event();
  context_.set_replay(true);
  std::vector<double> times;
  for (double total = 0; times.size() < (total < kEnoughMilliseconds ? kMostRuns : kFewestRuns);) {
    start->record(stream_.get());
    context_.enqueue(stream_.get());
    end->record(stream_.get());
    end->synchronize();
    total += times.emplace_back(end->milliseconds_since(*start));
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

network::Profile profile_of(const network::Network& network, const Tensors& inputs) {
  network::Profile profile;
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Extents& shape = inputs[position].shape;
    profile[network.tensors[network.inputs[position]].name] = {shape, shape, shape};
  }
  return profile;
}

std::vector<double> to_doubles(const HostTensor& tensor) {
  std::vector<double> values(tensor.count());
  ir::with_element_type(tensor.dtype, [&]<class T>(T element) {
    for (size_t position = 0; position < values.size(); ++position) {
      std::memcpy(&element, tensor.data.data() + position * sizeof element, sizeof element);
      values[position] = scalar::convert<double>(element);
    }
  });
  return values;
}

}  // namespace stoker::accuracy
