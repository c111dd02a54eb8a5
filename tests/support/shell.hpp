#pragma once

// For tests that run other programs.

#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

namespace test {

/// A new folder, removed with what it holds.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "kiln-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      throw std::runtime_error("cannot make the folder " + name);
    }
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

struct Outcome {
  /// The exit status, or -1 after a signal.
  int status = -1;
  /// Standard output and standard error together.
  std::string output;
};

/// Runs a program with exactly these arguments, and waits for it.
inline Outcome run_command(const std::vector<std::string>& words) {
  std::string command = "exec 2>&1";
  for (const std::string& word : words) {
    command += " '";
    for (const char c : word) {
      command += c == '\'' ? std::string("'\\''") : std::string(1, c);
    }
    command += '\'';
  }
  // NOLINTNEXTLINE(bugprone-command-processor): each word is quoted.
  FILE* pipe = popen(command.c_str(), "r");
  if (pipe == nullptr) {
    throw std::runtime_error("cannot run " + words.front());
  }
  Outcome outcome;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) {
    outcome.output += char(c);
  }
  const int status = pclose(pipe);
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  return outcome;
}

}  // namespace test
