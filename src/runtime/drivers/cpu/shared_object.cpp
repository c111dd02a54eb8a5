#include "runtime/drivers/cpu/shared_object.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "core/format.hpp"
#include "core/settings.hpp"
#include "kiln/core/error.hpp"
#include "kiln/core/types.hpp"

namespace kiln::detail {
namespace {

[[noreturn]] void fail_with_errno(const char* call) {
  throw DeviceError(
      format("cannot load a CPU kernel: {}: {}.", call, std::generic_category().message(errno)));
}

/// A file that exists only in memory, so that no folder need be writable or allow execution.
class MemoryFile {
 public:
  explicit MemoryFile(const std::string& name)
      : descriptor_(memfd_create(name.substr(0, 200).c_str(), MFD_CLOEXEC)) {
    if (descriptor_ < 0) {
      fail_with_errno("memfd_create");
    }
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  void append(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) {
        fail_with_errno("write");
      }
      bytes.remove_prefix(written < 0 ? 0 : written);
    }
  }

  /// The loader does not reopen a path that it has already loaded, and descriptor numbers are
  /// reused. So each path is made unique by a serial number, spelled in redundant `/` and `./`.
  std::string unique_path() const {
    static std::atomic<u64> serial = 0;
    // Not `self`: a debugger opens this path too, and would wait on a pipe of its own.
    std::error_code no_proc;
    std::string path =
        format("/proc/{}/fd/", std::filesystem::read_symlink("/proc/self", no_proc).string());
    for (u64 bits = ++serial; bits != 0; bits /= 2) {
      path += bits % 2 == 0 ? "/" : "./";
    }
    return path + std::to_string(descriptor_);
  }

 private:
  int descriptor_;
};

/// Saves the object in KILN_OBJECT_DIR and returns its path, since a profiler reads symbols and
/// code only from a file that still exists.
std::string save_for_profiler(std::string_view image, const std::string& name,
                              const std::string& folder) {
  static std::atomic<u64> serial = 0;
  std::error_code shows_below;
  std::filesystem::create_directories(folder, shows_below);
  std::string path = format("{}/{}-{}-{}.so", folder, name.substr(0, 200), getpid(), ++serial);
  if (!(std::ofstream(path, std::ios::binary) << image << std::flush)) {
    throw UsageError(format("KILN_OBJECT_DIR={} is no folder that can be written.", folder));
  }
  return path;
}

}  // namespace

SharedObject::SharedObject(std::string_view image, const std::string& name) {
  auto file = std::make_shared<const MemoryFile>(name);
  file->append(image);
  const auto folder = setting("KILN_OBJECT_DIR");
  const std::string path = folder ? save_for_profiler(image, name, *folder) : file->unique_path();
  handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) {
    throw DeviceError(format("cannot load a CPU kernel: {}.", dlerror()));
  }
  // A debugger opens the path again and again. Otherwise a descriptor for each kernel is too many.
  if (switch_setting("KILN_DEBUG_LINES", false)) {
    open_file_ = std::move(file);
  }
}

SharedObject::~SharedObject() {
  dlclose(handle_);
}

void* SharedObject::symbol(const std::string& name) const {
  void* address = dlsym(handle_, name.c_str());
  if (address == nullptr) {
    throw DeviceError(format("a CPU kernel lacks its entry '{}'.", name));
  }
  return address;
}

}  // namespace kiln::detail
