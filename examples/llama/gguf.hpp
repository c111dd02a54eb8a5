#pragma once

// A GGUF file: a header with typed metadata and a table of tensors, and then the tensors' bytes.
// One that is missing or wrong throws std::runtime_error, with its path and the problem.

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace llama {

class Gguf {
 public:
  /// Integers and floats of any width are widened. An array of another type is a monostate.
  using Value =
      std::variant<std::monostate, bool, std::int64_t, double, std::string,
                   std::vector<std::int32_t>, std::vector<float>, std::vector<std::string>>;

  struct Entry {
    /// ggml's number for the format.
    std::uint32_t type = 0;
    /// With the last axis fastest, which is the reverse of the file's order.
    std::vector<std::uint64_t> shape;
    /// From the end of the header.
    std::uint64_t offset = 0;
    /// The offset of the tensor that follows it, if any.
    std::uint64_t limit = UINT64_MAX;
  };

  /// Reads the header. It allocates by what it has read, and not by the counts that the file gives.
  explicit Gguf(std::filesystem::path file);

  /// Null if the key is absent. A value of another type is an error.
  template <class T>
  const T* find(const std::string& key) const {
    const auto found = metadata_.find(key);
    if (found != metadata_.end() && !std::holds_alternative<T>(found->second))
      fail_on_type(key, T());
    return found == metadata_.end() ? nullptr : std::get_if<T>(&found->second);
  }
  template <class T>
  const T& get(const std::string& key) const {
    const T* value = find<T>(key);
    if (value == nullptr)
      fail("it has no " + key);
    return *value;
  }
  template <class T>
  T get_or(const std::string& key, const T& fallback) const {
    const T* value = find<T>(key);
    return value == nullptr ? fallback : *value;
  }

  const std::map<std::string, Entry>& tensors() const { return tensors_; }
  const Entry& tensor(const std::string& name) const;
  /// Throws unless that many bytes of the tensor are in the file, and belong to no other.
  void check_room(const std::string& name, std::uint64_t bytes) const;
  void read(const std::string& name, std::span<std::byte> bytes) const;

  const std::filesystem::path& path() const { return file_; }
  [[noreturn]] void fail(const std::string& problem) const;

 private:
  [[noreturn]] void fail_on_type(const std::string& key, const Value& expected) const;

  std::filesystem::path file_;
  std::map<std::string, Value> metadata_;
  std::map<std::string, Entry> tensors_;
  /// Where the tensors' bytes start, and how many the file has from there.
  std::uint64_t data_start_ = 0;
  std::uint64_t data_bytes_ = 0;
};

}  // namespace llama
