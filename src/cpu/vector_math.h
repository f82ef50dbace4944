// Functions of scalar.h again, for f32 and without calls or branches, so that loops over them are vectorised. The
// polynomials are minimax fits.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

namespace stoker::cpu::vector_math {

/// The coefficients run from the highest power down.
inline float polynomial(float x, float highest, auto... rest) {
  ((highest = highest * x + rest), ...);
  return highest;
}

/// e^x is fraction * 2^power.
struct Exponential {
  float fraction;
  uint32_t power;

  explicit Exponential(float x) {
    constexpr float kRounder = 0x1.8p23F;  // a sum with it has a whole number in its low bits
    const float rounded = x * 1.44269504F + kRounder;
    const float whole = rounded - kRounder;
    const float rest = x - whole * 0.693359375F + whole * 2.12194440e-4F;  // ln 2 in two parts, the first product exact
    fraction = polynomial(rest, 0.0013814515F, 0.00836875569F, 0.0416683927F, 0.166665196F, 0.49999994F, 1.0F, 1.0F);
    power = std::bit_cast<uint32_t>(rounded) - std::bit_cast<uint32_t>(kRounder);
  }
};

inline float two_to_the(uint32_t power) { return std::bit_cast<float>((power + 127) << 23); }

/// For x <= 0. What would be subnormal is zero.
inline float exp_of_negative(float x) {
  const Exponential e(x);
  return x < -87 ? 0 : e.fraction * two_to_the(e.power);
}

inline float exp(float x) {
  const Exponential e(x > 89 ? 89 : x < -104 ? 0 : x);
  // In two halves, the power reaches infinity and the subnormals.
  const uint32_t half = static_cast<int32_t>(e.power) >> 1;
  return x < -104 ? 0 : e.fraction * two_to_the(half) * two_to_the(e.power - half);
}

inline float sigmoid(float x) {
  const float small = exp_of_negative(-std::fabs(x));
  return (x < 0 ? small : 1) / (1 + small);
}

inline float tanh(float x) {
  const float square = x * x;
  const float series = polynomial(square, -0.00571703678F, 0.0206505787F, -0.0537434965F, 0.133314908F, -0.333332837F);
  const float small = exp_of_negative(-2 * std::fabs(x));
  return std::copysign(std::fabs(x) < 0.625F ? x + x * square * series : 1 - 2 * small / (1 + small), x);
}

inline float erf(float x) {
  const float series = polynomial(x * x, 7.85385782e-05F, -0.000801019254F, 0.00518832775F, -0.026853811F, 0.112835854F,
                                  -0.37612626F, 0.128379166F);
  const float past_one = std::fabs(x) > 4 ? 3 : std::fabs(x) - 1;
  const Exponential tail(polynomial(past_one, 0.0001855749F, -0.00182616641F, 0.00989089627F, -0.0415006913F,
                                    -0.84311831F, -2.6389668F, -1.84960556F));
  return past_one < 0 ? x + x * series : std::copysign(1 - tail.fraction * two_to_the(tail.power), x);
}

inline float gelu(float x) {
  // The logarithm of the normal distribution's tail is nearly a parabola.
  const Exponential tail(polynomial(std::fabs(x), 4.24366681e-06F, -2.21564496e-05F, -0.000345962238F, 0.00521364948F,
                                    -0.0366000496F, -0.318230718F, -0.797893524F, -0.693147004F));
  const float beyond = std::fabs(x) > 5.75F ? 0 : tail.fraction * two_to_the(tail.power);
  return x * (x < 0 ? beyond : 1 - beyond);
}

}  // namespace stoker::cpu::vector_math
