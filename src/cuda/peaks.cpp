#include "cuda/peaks.h"

#include <algorithm>
#include <array>

#include "cuda/runtime/gpu.h"

namespace stoker::cuda {
namespace {

/// The FLOPs of one multiprocessor in one cycle. Tensor cores multiply dense operands and sum in FP32.
struct Rates {
  int architecture;
  double fp32, fp16;
};

constexpr std::array<Rates, 8> kRates{{
    {75, 128, 1024},
    {80, 128, 2048},
    {86, 256, 1024},
    {87, 256, 2048},
    {89, 256, 1024},
    {90, 256, 4096},
    {100, 256, 8192},
    {120, 256, 1024},
}};

}  // namespace

Peaks peaks_of(int ordinal) {
  const Gpu gpu = open_gpu(ordinal);
  const double memory_hertz = 1e3 * attribute_of(gpu, cu::kMemoryKilohertz);
  const int bus_bits = attribute_of(gpu, cu::kMemoryBusBits);
  Peaks peaks{.bytes = 2 * memory_hertz * bus_bits / 8,
              .source = fmt::format("The driver reports a {}-bit bus at {:.0f} MHz, with two transfers a cycle",
                                    bus_bits, memory_hertz / 1e6)};
  const ir::Target& target = gpu.target;
  const auto* rates = std::ranges::find(kRates, target.architecture, &Rates::architecture);
  if (rates == kRates.end()) return peaks;

  const double hertz = 1e3 * attribute_of(gpu, cu::kKilohertz);
  const double cycles = hertz * target.multiprocessors;
  // GeForce cards sum in FP32 at half the rate of the others.
  const double fp16 = gpu.name.find("GeForce") == std::string::npos ? rates->fp16 : rates->fp16 / 2;
  peaks.flops = {{"FP32", cycles * rates->fp32}, {"FP16", cycles * fp16}, {"INT8", cycles * rates->fp16 * 2}};
  if (target.has_tf32()) peaks.flops["TF32"] = cycles * fp16 / 2;
  if (target.has_bf16()) peaks.flops["BF16"] = cycles * fp16;
  if (target.has_fp8()) peaks.flops["FP8"] = cycles * fp16 * 2;
  peaks.source += fmt::format(
      ", and {} multiprocessors at up to {:.0f} MHz. By Stoker's table for {}, each does {} dense FP16 or {} FP32 "
      "FLOPs "
      "a cycle. Under load a GPU may not hold that clock",
      target.multiprocessors, hertz / 1e6, target.name(), fp16, rates->fp32);
  return peaks;
}

}  // namespace stoker::cuda
