#include "cuda/runtime/nvrtc.h"

#include <algorithm>
#include <cstdio>
#include <memory>
#include <sstream>
#include <vector>

#include "cuda/runtime/driver.h"
#include "cuda/runtime/kernel_headers.h"

namespace stoker::cuda {
namespace {

struct Nvrtc {
  static std::string describe(int status) { return fmt::format("NVRTC error {}", status); }

  os::SharedLibrary library;
  STOKER_NVRTC_FUNCTIONS(STOKER_ENTRY)
  int version = 0;
  std::vector<int> architectures;
};

/// NVRTC asks the loader for this by name, which may find a wheel's copy only once it is loaded.
void preload_builtins(int version) {
  try {
    open_library({"libnvrtc-builtins.so." + version_name(version)});
  } catch (const Error&) {
    return;  // NVRTC may find it by itself, and will say so if it does not.
  }
}

Nvrtc open_nvrtc() {
  Nvrtc opened{open_library(versions_for_driver("libnvrtc.so"))};
  int major = 0;
  int minor = 0;
  opened.nvrtcVersion(&major, &minor);
  opened.version = major * 1000 + minor * 10;
  preload_builtins(opened.version);
  int count = 0;
  opened.nvrtcGetNumSupportedArchs(&count);
  opened.architectures.resize(count);
  opened.nvrtcGetSupportedArchs(opened.architectures.data());
  return opened;
}

const Nvrtc& nvrtc() {
  static const Nvrtc opened = open_nvrtc();
  return opened;
}

CodeTarget nearest_known(CodeTarget target) {
  int nearest = 0;
  for (const int known : nvrtc().architectures)
    if (known <= target.architecture) nearest = std::max(nearest, known);
  return nearest == target.architecture ? target : CodeTarget{nearest, CodeTarget::Form::ptx};
}

std::string read_output(void* program, const Entry<void*, size_t*>& get_size, const Entry<void*, char*>& get) {
  size_t size = 0;
  get_size(program, &size);
  std::string output(size, '\0');
  get(program, output.data());
  return output;
}

/// Adds up declarations such as ".shared .align 4 .b8 sums[128];" and ".shared .align 4 .f32 total;".
int static_shared_bytes(const std::string& ptx) {
  int total = 0;
  std::istringstream lines(ptx);
  for (std::string line; std::getline(lines, line);) {
    int alignment = 1;
    int bits = 0;
    int count = 1;
    if (std::sscanf(line.c_str(), " .shared .align %d .%*c%d %*[^[][%d]", &alignment, &bits, &count) >= 2)
      total = (total + alignment - 1) / alignment * alignment + bits / 8 * count;
  }
  return total;
}

}  // namespace

std::string CodeTarget::name() const {
  return fmt::format("{}_{}{}", form == Form::ptx ? "compute" : "sm", architecture,
                     form == Form::specific_cubin ? "a" : "");
}

int nvrtc_version() { return nvrtc().version; }

std::string nvrtc_folder() { return os::folder_holding(nvrtc().library.symbol("nvrtcVersion")); }

Compiled run_nvrtc(const std::string& source, const std::string& file_name, CodeTarget target) {
  const Nvrtc& api = nvrtc();
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const KernelHeader* header : headers_included_by(source)) {
    names.push_back(header->name);
    texts.push_back(header->text);
  }
  void* program = nullptr;
  api.nvrtcCreateProgram(&program, source.c_str(), file_name.c_str(), static_cast<int>(names.size()), texts.data(),
                         names.data());
  const std::shared_ptr<void> owner(program, [&](void* owned) { api.nvrtcDestroyProgram.status(&owned); });

  target = nearest_known(target);
  const std::string architecture = "--gpu-architecture=" + target.name();
  std::vector options(kLanguageOptions.begin(), kLanguageOptions.end());
  options.push_back(architecture.c_str());
  // These two only save time. NVRTC's own cache would start the driver, and duplicate Stoker's.
  if (api.version >= 12040) options.push_back("--minimal");
  if (api.version >= 12090) options.push_back("--no-cache");
  if (api.nvrtcCompileProgram.status(program, static_cast<int>(options.size()), options.data()) != 0)
    fail("NVRTC {} cannot compile a kernel for {}:\n{}", version_name(api.version), target.name(),
         read_output(program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog).c_str());

  const std::string ptx = read_output(program, api.nvrtcGetPTXSize, api.nvrtcGetPTX);
  const bool is_ptx = target.form == CodeTarget::Form::ptx;
  return {Bytes::adopt(is_ptx ? ptx : read_output(program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN)),
          static_shared_bytes(ptx)};
}

}  // namespace stoker::cuda
