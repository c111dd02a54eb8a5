// The cache's key comes from a run of the preprocessor at each call. A list of headers that was
// kept from the last compilation would be quicker to check, but it would miss a new header that
// hides an old one, and a change in what `__has_include` finds.

#include "sources/compiled/compiled_source.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

#include "arguments/words.hpp"
#include "core/files.hpp"
#include "core/settings.hpp"
#include "runtime/jit/build_id.hpp"
#include "runtime/jit/disk_cache.hpp"
#include "runtime/store/codec.hpp"
#include "system/process.hpp"

namespace kiln::cli {
namespace {

namespace fs = std::filesystem;
using jit::DiskCache;

Words joined(std::initializer_list<Words> lists) {
  Words all;
  for (const Words& list : lists) {
    all.insert(all.end(), list.begin(), list.end());
  }
  return all;
}

/// Nothing unless it is a regular file that can be read.
std::optional<std::string> contents_of(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) {
    return std::nullopt;
  }
  const std::ifstream file(path, std::ios::binary);
  std::ostringstream text;
  text << file.rdbuf();
  return file ? std::optional(std::move(text).str()) : std::nullopt;
}

std::string without(std::string_view text, std::string_view part) {
  std::string rest;
  for (size_t at = text.find(part); at != text.npos; at = text.find(part)) {
    rest += text.substr(0, at);
    text.remove_prefix(at + part.size());
  }
  return rest += text;
}

/// $CXX may be a path with spaces, or a command with arguments such as `ccache g++`.
Words compiler_command() {
  const std::string text = setting("CXX").value_or("");
  if (access(text.c_str(), X_OK) == 0) {
    return {text};
  }
  Words words = split(text, " \t");
  std::erase(words, "");
  return words.empty() ? Words{"c++"} : words;
}

/// Whether the word can make the compiler read only files that the preprocessor reports, or that
/// the word names. That is not so for `-lpng`, which the linker looks for.
bool is_cacheable(const std::string& word) {
  const auto starts_with_any = [&](std::initializer_list<const char*> prefixes) {
    return std::ranges::any_of(prefixes, [&](const char* each) { return word.starts_with(each); });
  };
  if (starts_with_any({"@", "-Wl,", "-Wa,", "-Wp,", "-fprofile", "-fauto-profile",
                       "-fbranch-probabilities", "-fmodule", "-fplugin", "-fdump"})) {
    return false;
  }
  return !word.starts_with('-') || word == "-w" || word == "-lm" ||
         starts_with_any({"-D", "-U", "-I", "-i", "-O", "-W", "-f", "-g", "-m",
                          "-std=", "-pedantic", "-pthread"});
}

/// The files that a rule in Make's syntax depends on.
Words prerequisites(std::string_view rule) {
  rule.remove_prefix(rule.find(':') + 1);
  Words files(1);
  for (size_t i = 0; i < rule.size(); ++i) {
    const std::string_view pair = rule.substr(i, 2);
    if (pair == "\\ " || pair == "\\\t" || pair == "\\#" || pair == "$$") {
      files.back() += rule[++i];
    } else if (rule[i] == ' ' || rule[i] == '\n' || pair == "\\\n") {
      files.emplace_back();
    } else {
      files.back() += rule[i];
    }
  }
  std::erase(files, "");
  return files;
}

/// All that a shared object is made from, at one moment.
struct Inputs {
  friend bool operator==(const Inputs&, const Inputs&) = default;

  std::string key;
  /// These tell of an edit that was undone again.
  std::vector<fs::file_time_type> modified;
};

struct Compiled {
  std::string object;
  std::string messages;
};

/// The cache holds Binaries, so a shared object and its messages go in as the code of one.
Binary to_entry(const Compiled& compiled) {
  detail::codec::Writer writer;
  writer.text(compiled.object);
  writer.text(compiled.messages);
  return {.code = std::move(writer.bytes)};
}

Compiled from_entry(const Binary& entry) {
  detail::codec::Reader reader{entry.code};
  Compiled compiled;
  reader.text(compiled.object);
  reader.text(compiled.messages);
  return compiled;
}

/// The compiler's runs for one source, in a temporary folder.
class Compilation {
 public:
  Compilation(const SourceToCompile& source, std::ostream& messages)
      : source_(source), messages_(messages), operands_{as_operand(source.path)} {
    if (source.is_header) {
      operands_ = {"-include", as_operand(source.path), write_file("empty.cpp", "")};
    }
  }

  /// Whether a key can cover all that the compiler reads. If not, a note says why.
  bool can_be_cached() const {
    const Words words = joined({compiler_, source_.flags});
    if (const auto word = std::ranges::find_if_not(words, is_cacheable); word != words.end()) {
      messages_ << format(
          "kiln: note: {} is compiled at every call, since the cache cannot tell which files '{}' "
          "reads or writes.\n",
          source_.path, *word);
      return false;
    }
    std::error_code ignored;
    return !jit::build_id().empty() && fs::is_regular_file(source_.path, ignored);
  }

  /// Nothing if they cannot all be told, as when the source has an error.
  std::optional<Inputs> inputs() const {
    // Each source overwrites the dependency file, so the main one comes last.
    const Words preprocess = {"-E", "-v", "-w", "-MD", "-MT", "object", "-MF", path_of("rule")};
    if (!run(joined({start(), source_.flags, preprocess, operands_}))) {
      return std::nullopt;
    }
    // With -v the compiler tells its version, its search paths, and the flags that it really uses.
    // The working directory is there, or in the text, if it would be in the object.
    const auto compiler = contents_of(path_of("errors"));
    const auto text = contents_of(path_of("output"));
    const auto rule = contents_of(path_of("rule"));
    // The assembler reads the files of `.incbin`, and reports none.
    if (!compiler || !text || !rule || text->find(".incbin") != std::string::npos) {
      return std::nullopt;
    }
    detail::codec::Writer all{"source 1"};
    for (const std::string& part : joined({{jit::build_id(), *compiler, *text}, command()})) {
      all.text(without(part, folder_.path().filename().string()));
    }
    Inputs found;
    for (const std::string& file : joined({prerequisites(*rule), files_among_flags()})) {
      std::error_code ignored;
      if (fs::path(file).parent_path() != folder_.path()) {
        found.modified.push_back(fs::last_write_time(file, ignored));
      }
      const auto contents = contents_of(file);
      // A thin archive only names its members.
      if (!contents || contents->starts_with("!<thin>")) {
        return std::nullopt;
      }
      all.text(DiskCache::key_for(*contents));
    }
    found.key = DiskCache::key_for(all.bytes);
    return found;
  }

  Compiled compile() const {
    const bool has_succeeded = run(command());
    std::string printed =
        contents_of(path_of("output")).value_or("") + contents_of(path_of("errors")).value_or("");
    auto object = has_succeeded ? contents_of(path_of("kernels.so")) : std::nullopt;
    if (object) {
      return {std::move(*object), std::move(printed)};
    }
    messages_ << printed << std::flush;
    if (!has_succeeded) {
      fail("{} does not compile. The errors of '{}' are above.", source_.path, compiler_[0]);
    }
    fail("{}: '{}' made no shared object. Check CXX and the flags after --.", source_.path,
         compiler_[0]);
  }

  /// Shows the messages, and gives a path to the object. The file is soon in no folder, so nothing
  /// is left behind even if the user's code then crashes.
  std::string deliver(const Compiled& compiled) const {
    messages_ << compiled.messages << std::flush;
    const std::string file = write_file("kernels.so", compiled.object);
    const int descriptor = open(file.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
      fail("cannot read '{}': {}.", file, std::strerror(errno));
    }
    return format("/proc/self/fd/{}", descriptor);
  }

 private:
  std::string path_of(const char* name) const { return folder_.path() / name; }

  std::string write_file(const char* name, std::string_view contents) const {
    try {
      StagedFile file(path_of(name));
      file.write(contents);
      file.commit(path_of(name));
    } catch (const std::system_error& error) {
      fail("cannot write '{}': {}. Set TMPDIR.", path_of(name), error.code().message());
    }
    return path_of(name);
  }

  Words start() const {
    return joined(
        {compiler_, {"-std=c++20", "-I", source_.include_folder, "-fPIC", "-Wfatal-errors"}});
  }

  Words command() const {
    const std::string lib = fs::absolute(source_.library).parent_path();
    return joined(
        {start(),
         {"-shared", "-o", path_of("kernels.so")},
         operands_,
         {"-L", lib, "-Xlinker", "-rpath", "-Xlinker", lib},
         // A linker drops a library that comes before its users, unless it is told not to.
         {"-Wl,--push-state,--no-as-needed", as_operand(source_.library), "-Wl,--pop-state"},
         source_.flags});
  }

  /// Further sources, objects and archives, and the files of flags such as `-fname=FILE`.
  Words files_among_flags() const {
    Words files;
    for (const std::string& word : joined({compiler_, source_.flags})) {
      const std::string name = word.starts_with("-f") ? word.substr(word.find('=') + 1) : word;
      std::error_code ignored;
      if (fs::exists(name, ignored) && !fs::is_directory(name, ignored)) {
        files.push_back(name);
      }
    }
    return files;
  }

  /// Whether the compiler succeeds. What it prints is then in the files `output` and `errors`.
  bool run(const Words& words) const {
    int status = 0;
    try {
      status = execute(words, Captured{path_of("output"), path_of("errors")});
    } catch (const std::system_error& error) {
      fail("cannot run the C++ compiler '{}': {}. Set CXX to one.", compiler_[0],
           error.code().message());
    }
    if (WIFSIGNALED(status)) {
      fail("{}: the compiler '{}' was stopped: {}.", source_.path, compiler_[0],
           strsignal(WTERMSIG(status)));
    }
    return WEXITSTATUS(status) == 0;
  }

  const SourceToCompile& source_;
  std::ostream& messages_;
  TemporaryFolder folder_;
  Words compiler_ = compiler_command();
  /// The words that give the compiler the source.
  Words operands_;
};

}  // namespace

std::string compile_source(const SourceToCompile& source, std::ostream& messages) {
  const std::optional<DiskCache> cache = DiskCache::from_settings();
  const Compilation compilation(source, messages);
  const std::optional<Inputs> inputs =
      cache && compilation.can_be_cached() ? compilation.inputs() : std::nullopt;
  if (const auto entry = inputs ? cache->find(inputs->key).binary : std::nullopt) {
    return compilation.deliver(from_entry(*entry));
  }
  const Compiled compiled = compilation.compile();
  // After an edit during the compilation, the object may be of either version.
  if (inputs && inputs == compilation.inputs()) {
    cache->store(inputs->key, to_entry(compiled));
  }
  return compilation.deliver(compiled);
}

}  // namespace kiln::cli
