#include "cuda/emulator/host_kernel.h"

#include <link.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <thread>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"

namespace stoker::emulator {
namespace {

// Without the C++ library's headers, a kernel compiles in a tenth of a second.
constexpr const char* kCompile = "'" STOKER_HOST_COMPILER
                                 "' -std=c++20 -O1 -w -fPIC -fvisibility=hidden -fno-strict-aliasing -fwrapv"
                                 " -fno-exceptions -fno-threadsafe-statics -fsanitize=alignment -nostdinc++"
                                 " -I'" STOKER_SOURCE_FOLDER "/tests/cuda/emulator/shims' -I'" STOKER_SOURCE_FOLDER
                                 "/tests' -I'" STOKER_SOURCE_FOLDER "/src' -include builtins.h";
constexpr const char* kLink = "-shared -nostdlib -Wl,-z,now,--wrap=__ubsan_handle_type_mismatch_v1";

std::string output_of(const std::string& command) {
  FILE* pipe = popen((command + " 2>&1").c_str(), "re");
  STOKER_CHECK(pipe != nullptr, "cannot run the host compiler");
  std::string output;
  std::array<char, 4096> piece{};
  while (const size_t size = std::fread(piece.data(), 1, piece.size(), pipe)) output.append(piece.data(), size);
  STOKER_CHECK(pclose(pipe) == 0, "a kernel does not compile for the emulator:\n{}", output);
  return output;
}

std::string compile(const std::string& source, int architecture) {
  const std::string text = source + "\n#include \"entry.h\"\n";
  const std::string file = fmt::format("{}/{}.cpp", STOKER_EMULATOR_CACHE, hash_of(text).hex());
  os::replace_file(file, std::as_bytes(std::span(text)));
  const std::string command = fmt::format("{} -DSTOKER_EMULATED={} '{}'", kCompile, architecture, file);
  const std::string library =
      fmt::format("{}/{}.so", STOKER_EMULATOR_CACHE, hash_of(command + output_of(command + " -E")).hex());
  if (!std::filesystem::exists(library)) {
    const std::string draft =
        fmt::format("{}.{}-{}", library, getpid(), std::hash<std::thread::id>()(std::this_thread::get_id()));
    output_of(fmt::format("{} {} -o '{}' -lm", command, kLink, draft));
    std::filesystem::rename(draft, library);
  }
  return library;
}

}  // namespace

HostKernel::HostKernel(const std::string& source, int architecture)
    : library_(compile(source, architecture)),
      entry_(reinterpret_cast<void (*)(const void*)>(library_.symbol("stoker_entry"))) {}

size_t HostKernel::argument_bytes() const { return *static_cast<size_t*>(library_.symbol("stoker_argument_bytes")); }

std::span<unsigned char> HostKernel::static_shared() const {
  struct Search {
    unsigned char* anchor;
    std::span<unsigned char> segment;
  } search{reinterpret_cast<unsigned char* (*)()>(library_.symbol("stoker_shared_anchor"))()};
  const auto holds_anchor = [](dl_phdr_info* module, size_t, void* context) -> int {
    auto& [anchor, segment] = *static_cast<Search*>(context);
    auto* start = static_cast<unsigned char*>(module->dlpi_tls_data);
    for (const auto& header : std::span(module->dlpi_phdr, module->dlpi_phnum))
      if (header.p_type == PT_TLS && start && anchor >= start && anchor < start + header.p_memsz)
        segment = {start, header.p_memsz};
    return !segment.empty();
  };
  STOKER_CHECK(dl_iterate_phdr(holds_anchor, &search), "cannot find a kernel's static shared memory");
  return search.segment;
}

}  // namespace stoker::emulator
