#include "sources/compiler.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "arguments/words.hpp"
#include "core/settings.hpp"
#include "sources/compiled/compiled_source.hpp"

namespace kiln::cli {
namespace {

namespace fs = std::filesystem;

/// This program's own libkiln, in `lib`, `lib64` or whatever the system calls it.
fs::path library_path() {
  Dl_info library{};
  dladdr(dlsym(RTLD_DEFAULT, "kiln_last_error"), &library);
  if (library.dli_fname == nullptr) {
    fail("cannot tell where libkiln was loaded from.");
  }
  const fs::path path = fs::absolute(library.dli_fname);
  return fs::canonical(path.parent_path()) / path.filename();
}

}  // namespace

std::string include_folder() {
  const fs::path path = fs::canonical("/proc/self/exe").parent_path().parent_path() / "include";
  if (!fs::is_directory(path)) {
    fail("'{}' is missing. The kiln command needs include/ beside its bin/.", path.string());
  }
  return fs::canonical(path);
}

Words compile_flags(Library library) {
  // The small runtime's users may be C programs.
  return library == Library::full ? Words{"-std=c++20", "-I", include_folder()}
                                  : Words{"-I", include_folder()};
}

Words link_flags(Library library) {
  const std::string lib = library_path().parent_path();
  // A linker drops a library that comes before its users, unless it is told not to.
  return {"-L",
          lib,
          "-Xlinker",
          "-rpath",
          "-Xlinker",
          lib,
          "-Wl,--push-state,--no-as-needed",
          library == Library::full ? "-lkiln" : "-lkiln_runtime",
          "-Wl,--pop-state"};
}

std::string compile_shared_object(const std::string& source, bool is_header,
                                  const Words& user_flags) {
  Words flags = user_flags;
  // The compiler's messages are captured, so it cannot see the terminal itself.
  if (isatty(STDERR_FILENO) != 0 && setting("TERM").value_or("dumb") != "dumb") {
    flags.insert(flags.begin(), "-fdiagnostics-color=always");
  }
  return compile_source({source, include_folder(), library_path(), flags, is_header}, std::cerr);
}

}  // namespace kiln::cli
