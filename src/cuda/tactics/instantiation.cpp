#include "cuda/tactics/instantiation.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

#include "cuda/codegen/source.h"

namespace stoker::cuda {

ConfigStruct& ConfigStruct::type(std::string_view name, std::string_view definition) {
  members_ += fmt::format("  using {} = {};\n", name, definition);
  return *this;
}

ConfigStruct& ConfigStruct::flag(std::string_view name, bool value) {
  members_ += fmt::format("  static constexpr bool {} = {};\n", name, value);
  return *this;
}

ConfigStruct& ConfigStruct::number(std::string_view name, int64_t value) {
  members_ += fmt::format("  static constexpr int {} = {};\n", name, value);
  return *this;
}

ConfigStruct& ConfigStruct::real(std::string_view name, float value) {
  members_ += fmt::format("  static constexpr f32 {} = {:a}F;\n", name, value);
  return *this;
}

std::string ConfigStruct::text() const { return fmt::format("struct {} {{\n{}}};\n", name_, members_); }

std::string print_int(const ir::Expr& size) {
  return size.bounds().within(INT32_MIN, INT32_MAX) && size.integer() ? print_size(size)
                                                                      : fmt::format("int({})", print_size(size));
}

std::string print_start(const ir::View& view) {
  return fmt::format("arguments.slot{} + ({})", view.slot, print_size(view.offset));
}

std::string print_view(const ir::View& view) {
  std::vector<std::string> strides;
  for (const ir::Expr& stride : view.strides) strides.push_back(print_size(stride));
  return fmt::format("{{{}, {{{}}}}}", print_start(view), fmt::join(strides, ", "));
}

std::string print_kernel(const ir::Group& group, std::string_view header, std::string_view definitions, int threads,
                         std::string_view statement) {
  return fmt::format(R"(#include "cuda/kernels/{}"
{}
{}
extern "C" __global__ void __launch_bounds__({}) stoker_kernel(const __grid_constant__ Arguments arguments) {{
  {};
}}
)",
                     header, print_prelude(group), definitions, threads, statement);
}

int tilings_offered(const plan::TacticRequest& request) {
  constexpr std::array kByEffort{1, 1, 2, 4, 8, 16};
  return kByEffort[std::clamp<int>(request.effort, 0, kByEffort.size() - 1)];
}

}  // namespace stoker::cuda
