#pragma once

// A user's C++ file as a shared object, compiled once and then kept in Kiln's disk cache.
// It needs only libkiln and `system/process.cpp`, so programs other than `kiln` can use it.

#include <iosfwd>
#include <string>
#include <vector>

namespace kiln::cli {

struct SourceToCompile {
  /// The object's messages name the file as it is written here.
  std::string path;
  /// The folder that holds `kiln/kiln.hpp`.
  std::string include_folder;
  /// The path of the libkiln that this process has loaded.
  std::string library;
  /// The user's flags for the compiler, and further files to compile or link.
  std::vector<std::string> flags = {};
  /// A header is included into an empty source.
  bool is_header = false;
};

/// Gives the path of the source's shared object, for `dlopen`. The compiler is $CXX, else `c++`,
/// and no shell is involved.
///
/// The path holds until the process ends, whatever happens to the cache. Each call gives a copy of
/// its own, so loading it runs the initialisers of its globals again.
///
/// What the compiler printed goes to `messages`, also when the object comes from the cache. Throws
/// UsageError if the source does not compile. A cache that cannot be used only costs time.
std::string compile_source(const SourceToCompile& source, std::ostream& messages);

}  // namespace kiln::cli
