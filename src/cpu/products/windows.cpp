#include "cpu/products/windows.h"

#include <algorithm>

namespace stoker::cpu {

Windows::Windows(const ir::Window& window, const FloatOperand::Sized& a, std::span<const int64_t> symbols,
                 int64_t channels, bool joinable)
    : a_(a), channels_(channels) {
  if (window.empty()) return;
  constexpr int64_t kFewChannels = 16;
  if (joinable && channels < kFewChannels && channels == a.shape.back() && a.strides.end()[-2] == channels &&
      window.back().dilation == 1)
    joined_ = window.back().size;

  int64_t taps = 1;
  for (const ir::WindowAxis& axis : window) {
    const size_t position = axes_.size() + 1;
    const int64_t before = ir::evaluate(axis.before, symbols);
    const int64_t reach = (axis.size - 1) * axis.dilation;
    const int64_t output =
        (a.shape[position] + before + ir::evaluate(axis.after, symbols) - reach - 1) / axis.stride + 1;
    axes_.push_back({before, axis.stride, a.shape[position], output, a.strides[position], reach});
    taps *= axis.size;
  }
  offsets_.assign(taps / joined_, 0);
  taps_.resize(offsets_.size() * window.size());
  for (int64_t segment = 0; segment < segments(); ++segment) {
    int64_t rest = segment * joined_;
    for (size_t axis = window.size(); axis-- > 0; rest /= window[axis].size) {
      const int64_t tap = taps_[segment * window.size() + axis] = rest % window[axis].size * window[axis].dilation;
      offsets_[segment] += tap * axes_[axis].pitch;
    }
  }
}

const float* const* Windows::gather(int64_t batch, Range rows) const {
  thread_local Scratch pointer_scratch, patch_scratch;
  const float** const pointers = pointer_scratch.take<const float*>(rows.count * segments());
  if (axes_.empty()) {
    for (int64_t row = 0; row < rows.count; ++row)
      pointers[row] = a_.first + batch * a_.strides[0] + (rows.first + row) * a_.strides[1];
    return pointers;
  }

  float* const zeros = patch_scratch.take<float>(length() * (1 + (joined_ > 1 ? rows.count * segments() : 0)));
  float* patches = std::fill_n(zeros, length(), 0.0F);
  Extents corner(axes_.size());
  const Axis& last = axes_.back();
  const float** next = pointers;
  for (int64_t row = rows.first; row < rows.end();) {  // a line of pixels at a time
    int64_t origin = batch * channels_;
    bool line_is_inside = true;
    int64_t rest = row;
    for (size_t axis = axes_.size(); axis-- > 0; rest /= axes_[axis].output) {
      const Axis& along = axes_[axis];
      corner[axis] = rest % along.output * along.stride - along.before;
      origin += corner[axis] * along.pitch;
      line_is_inside &= &along == &last || (corner[axis] >= 0 && corner[axis] + along.reach < along.input);
    }
    origin += rest * a_.strides[0];
    for (const int64_t end = std::min(rows.end(), row + last.output - row % last.output); row < end; ++row) {
      if (line_is_inside && corner.back() >= 0 && corner.back() + last.reach < last.input)
        for (const int64_t offset : offsets_) *next++ = a_.first + (origin + offset);
      else
        for (int64_t segment = 0; segment < segments(); ++segment)
          *next++ = clipped(origin, corner, segment, zeros, patches);
      corner.back() += last.stride;
      origin += last.stride * last.pitch;
    }
  }
  return pointers;
}

Traffic Windows::ahead(int64_t rows, int64_t columns) const {
  int64_t pitch = a_.strides.end()[-2];
  int64_t read = channels_;
  int64_t lead = offsets_.back();
  for (const Axis& axis : axes_) {
    pitch *= axis.stride;
    read = axis.stride > axis.reach + 1 || channels_ != axes_.back().pitch ? 0 : read * axis.stride;
    lead -= (axis.before - axis.stride + 1) * axis.pitch;
  }
  constexpr int64_t kSize = sizeof(float);
  return {reinterpret_cast<uintptr_t>(a_.first) + (lead + rows * pitch) * kSize,
          axes_.empty() ? a_.strides[0] * kSize : 0, pitch * kSize,
          static_cast<double>(read * kSize) / static_cast<double>(columns)};
}

const float* Windows::clipped(int64_t origin, std::span<const int64_t> corner, int64_t segment, const float* zeros,
                              float*& patches) const {
  int64_t first = 0, end = 0;  // of the taps that are inside
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    const int64_t position = corner[axis] + taps_[segment * axes_.size() + axis];
    first = std::max<int64_t>(-position, 0);
    end = std::min(axes_[axis].input - position, axis + 1 == axes_.size() ? joined_ : 1);
    if (first >= end) return zeros;
  }
  const float* inside = a_.first + (origin + offsets_[segment] + first * channels_);
  if (end - first == joined_) return inside;
  float* const patch = patches;
  patches = std::fill_n(patch, length(), 0.0F);
  std::copy_n(inside, (end - first) * channels_, patch + first * channels_);
  return patch;
}

}  // namespace stoker::cpu
