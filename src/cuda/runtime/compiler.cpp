#include "cuda/runtime/compiler.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "cuda/runtime/disk_cache.h"
#include "cuda/runtime/kernel_headers.h"
#include "cuda/runtime/nvrtc_workers.h"

namespace stoker::cuda {
namespace {

constexpr int kMostStaticSharedBytes = 48 << 10;
constexpr int kDynamicSharedAlignment = 1024;

void dump(const std::string& file_name, const std::string& source) {
  if (const auto folder = os::environment("STOKER_DUMP_KERNELS"))
    os::replace_file(*folder + "/" + file_name, std::as_bytes(std::span(source)));
}

std::string file_name_of(const Hash& key) { return key.hex() + ".cu"; }

}  // namespace

CodeTarget Compiler::code_target(const KernelSpec& spec) const {
  using enum CodeTarget::Form;
  return {target_.architecture, to_ptx_ ? ptx : spec.hopper ? specific_cubin : cubin};
}

int Compiler::static_shared_limit(const KernelSpec& spec) const {
  STOKER_CHECK(spec.shared_bytes <= target_.shared_bytes, "a kernel needs {} bytes of shared memory, and {} has {}",
               spec.shared_bytes, target_.name(), target_.shared_bytes);
  const int left = (target_.shared_bytes - spec.shared_bytes) / kDynamicSharedAlignment * kDynamicSharedAlignment;
  return std::min(left, kMostStaticSharedBytes);
}

Hash Compiler::key(const KernelSpec& spec) const {
  // With the limit in the key, an image that is found has passed the check against it.
  Hash key = hash_of(
      fmt::format("{} {} {}", fmt::join(kLanguageOptions, " "), code_target(spec).name(), static_shared_limit(spec)));
  for (const KernelHeader* header : headers_included_by(spec.source)) key = combine(key, hash_of(header->text));
  return combine(key, hash_of(spec.source));
}

Bytes Compiler::image(const KernelSpec& spec) const {
  const Hash content = key(spec);
  if (auto known = images_.find(content)) return *known;
  dump(file_name_of(content), spec.source);
  const Hash entry = combine(content, hash_of(std::to_string(nvrtc_version())));
  std::optional<Bytes> image = disk_cache::find(entry);
  if (!image) {
    image = compile(spec, content);
    disk_cache::insert(entry, *image);
  }
  images_.insert(content, *image);
  return *image;
}

Bytes Compiler::compile(const KernelSpec& spec, const Hash& key) const {
  const Compiled compiled = run_nvrtc_concurrently(spec.source, file_name_of(key), code_target(spec));
  STOKER_CHECK(compiled.static_shared_bytes <= static_shared_limit(spec),
               "a kernel needs {} bytes of static shared memory, and beside its {} dynamic bytes {} has room for {}",
               compiled.static_shared_bytes, spec.shared_bytes, target_.name(), static_shared_limit(spec));
  return compiled.image;
}

}  // namespace stoker::cuda
