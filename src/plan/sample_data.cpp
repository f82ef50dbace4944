#include "plan/sample_data.h"

#include <algorithm>
#include <random>

#include "ir/element_type.h"

namespace stoker::plan {

std::vector<std::byte> sample_data(DType dtype, int64_t count) {
  constexpr int64_t kPeriod = 16381;  // repeating is far quicker than drawing; a prime keeps rows different
  std::vector<std::byte> data(count * size_of(dtype));
  std::minstd_rand generator;
  std::normal_distribution<float> normal;
  ir::with_element_type(dtype, [&]<class T>(T) {
    T* elements = reinterpret_cast<T*>(data.data());
    for (int64_t k = 0; k < std::min(count, kPeriod); ++k) {
      const float value = normal(generator);
      elements[k] = is_real(dtype) ? scalar::convert<T>(value) : scalar::convert<T>(value > 0);
    }
    for (int64_t k = kPeriod; k < count; k += kPeriod)
      std::copy_n(elements, std::min(kPeriod, count - k), elements + k);
  });
  return data;
}

}  // namespace stoker::plan
