#include "gguf.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "common/files.hpp"

namespace llama {
namespace {

using common::in_quotes;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;

/// Llama 3's header has 8 MB. This bounds what a wrong count in a large file can allocate.
constexpr uint64_t longest_header = 64 << 20;
constexpr uint32_t most_axes = 4;

/// The types of metadata, by their numbers in the file.
enum class Type : uint32_t { u8, i8, u16, i16, u32, i32, f32, boolean, text, array, u64, i64, f64 };

/// Reads the header from front to back. Numbers are little-endian, as the host's are.
class Reader {
 public:
  explicit Reader(const std::filesystem::path& file)
      : file_(file), in_(common::open(file)), size_(std::filesystem::file_size(file)) {}

  uint64_t size() const { return size_; }
  uint64_t position() const { return position_; }
  /// Says what is being read, for an error.
  void enter(std::string part) { part_ = std::move(part); }

  /// Throws unless the header has room for `count` more things of at least `bytes` each.
  void expect(uint64_t count, uint64_t bytes) const {
    if (count > (size_ - position_) / bytes)
      common::fail(file_, "it is cut short or damaged: " + part_ + " would end beyond the file");
    if (count > (longest_header - position_) / bytes)
      common::fail(file_, "it is damaged: " + part_ + " would make the header longer than 64 MiB");
  }

  template <class T>
  T number() {
    T value{};
    expect(1, sizeof value);
    read(&value, sizeof value);
    return value;
  }

  std::string text() { return several<std::string>(number<uint64_t>()); }

  Gguf::Value value(Type type) {
    switch (type) {
      case Type::u8:
        return int64_t{number<std::uint8_t>()};
      case Type::i8:
        return int64_t{number<std::int8_t>()};
      case Type::u16:
        return int64_t{number<std::uint16_t>()};
      case Type::i16:
        return int64_t{number<std::int16_t>()};
      case Type::u32:
        return int64_t{number<uint32_t>()};
      case Type::i32:
        return int64_t{number<std::int32_t>()};
      case Type::u64:
      case Type::i64:
        return number<int64_t>();
      case Type::f32:
        return double{number<float>()};
      case Type::f64:
        return number<double>();
      case Type::boolean:
        return number<std::uint8_t>() != 0;
      case Type::text:
        return text();
      case Type::array:
        return array();
    }
    common::fail(file_, part_ + " has the unknown type " + std::to_string(uint32_t(type)));
  }

 private:
  void read(void* to, uint64_t bytes) {
    if (!in_.read(static_cast<char*>(to), std::streamsize(bytes)))
      common::fail(file_, part_ + " cannot be read");
    position_ += bytes;
  }

  template <class Container>
  Container several(uint64_t count) {
    constexpr uint64_t bytes = sizeof(typename Container::value_type);
    expect(count, bytes);
    Container values(count, 0);
    read(values.data(), count * bytes);
    return values;
  }

  Gguf::Value array() {
    const auto type = number<Type>();
    const auto count = number<uint64_t>();
    if (type == Type::array)
      common::fail(file_, part_ + " is an array of arrays, which is not supported");
    if (type == Type::i32)
      return several<std::vector<std::int32_t>>(count);
    if (type == Type::f32)
      return several<std::vector<float>>(count);
    if (type == Type::text) {
      expect(count, sizeof(uint64_t));
      std::vector<std::string> texts;
      while (texts.size() < count)
        texts.push_back(text());
      return texts;
    }
    expect(count, 1);
    for (uint64_t i = 0; i < count; ++i)
      value(type);
    return {};
  }

  const std::filesystem::path& file_;
  std::ifstream in_;
  uint64_t size_;
  uint64_t position_ = 0;
  std::string part_ = "the header";
};

void check_signature(Reader& in, const Gguf& file) {
  using Magic = std::array<char, 4>;
  if (in.size() < sizeof(Magic) || in.number<Magic>() != Magic{'G', 'G', 'U', 'F'})
    file.fail("it is no GGUF file");
  const auto version = in.number<uint32_t>();
  if (version == 2 << 24 || version == 3 << 24)
    file.fail("it is big-endian, which is not supported");
  if (version != 2 && version != 3)
    file.fail("it has version " + std::to_string(version) + " of GGUF, and not 2 or 3");
}

Gguf::Entry read_entry(Reader& in, const Gguf& file, const std::string& subject) {
  const auto axes = in.number<uint32_t>();
  if (axes > most_axes)
    file.fail(subject + " has " + std::to_string(axes) + " axes, where GGUF allows 4");
  Gguf::Entry entry;
  while (entry.shape.size() < axes)
    entry.shape.insert(entry.shape.begin(), in.number<uint64_t>());
  entry.type = in.number<uint32_t>();
  entry.offset = in.number<uint64_t>();
  return entry;
}

void set_limits(std::map<std::string, Gguf::Entry>& tensors) {
  std::vector<Gguf::Entry*> in_order;
  in_order.reserve(tensors.size());
  for (auto& [name, entry] : tensors)
    in_order.push_back(&entry);
  std::ranges::stable_sort(in_order, {}, &Gguf::Entry::offset);
  for (std::size_t i = 1; i < in_order.size(); ++i)
    in_order[i - 1]->limit = in_order[i]->offset;
}

}  // namespace

Gguf::Gguf(std::filesystem::path file) : file_(std::move(file)) {
  Reader in(file_);
  check_signature(in, *this);
  const auto tensor_count = in.number<uint64_t>();
  const auto key_count = in.number<uint64_t>();

  // The least that a key has is its length, its type and a byte.
  in.enter("its " + std::to_string(key_count) + " keys");
  in.expect(key_count, 13);
  while (metadata_.size() < key_count) {
    in.enter("the name of key " + std::to_string(metadata_.size()));
    const std::string key = in.text();
    in.enter("the value of " + in_quotes(key));
    if (!metadata_.emplace(key, in.value(in.number<Type>())).second)
      fail("it has the key " + in_quotes(key) + " twice");
  }
  const auto alignment = get_or<int64_t>("general.alignment", 32);
  if (alignment < 1 || !std::has_single_bit(uint64_t(alignment)))
    fail("general.alignment is " + std::to_string(alignment) + ", which is no power of two");

  // And a tensor: the length of its name, its rank, its type and its offset.
  in.enter("its table of " + std::to_string(tensor_count) + " tensors");
  in.expect(tensor_count, 24);
  while (tensors_.size() < tensor_count) {
    const std::string name = in.text(), subject = "the tensor " + in_quotes(name);
    const Entry entry = read_entry(in, *this, subject);
    if (entry.offset % alignment != 0)
      fail(subject + " is not aligned to " + std::to_string(alignment) + " bytes");
    if (!tensors_.emplace(name, entry).second)
      fail("it has " + subject + " twice");
  }
  set_limits(tensors_);
  data_start_ = (in.position() + alignment - 1) / alignment * alignment;
  data_bytes_ = in.size() - std::min(data_start_, in.size());
}

const Gguf::Entry& Gguf::tensor(const std::string& name) const {
  const auto found = tensors_.find(name);
  if (found == tensors_.end())
    fail("it has no tensor " + in_quotes(name));
  return found->second;
}

void Gguf::check_room(const std::string& name, uint64_t bytes) const {
  const Entry& entry = tensor(name);
  if (entry.offset > data_bytes_ || bytes > data_bytes_ - entry.offset)
    fail("it is cut short or damaged: the tensor " + in_quotes(name) +
         " would end beyond the file");
  if (bytes > entry.limit - entry.offset)
    fail("it is damaged: the tensor " + in_quotes(name) + " overlaps another");
}

void Gguf::read(const std::string& name, std::span<std::byte> bytes) const {
  std::ifstream in = common::open(file_);
  in.seekg(std::streamoff(data_start_ + tensor(name).offset));
  if (!in.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
    fail("the tensor " + in_quotes(name) + " cannot be read");
}

void Gguf::fail(const std::string& problem) const {
  common::fail(file_, problem);
}

void Gguf::fail_on_type(const std::string& key, const Value& expected) const {
  constexpr std::array<const char*, std::variant_size_v<Value>> names = {
      "an array of an unused type",
      "a bool",
      "an integer",
      "a float",
      "a string",
      "an array of i32",
      "an array of f32",
      "an array of strings"};
  fail(key + " is " + names.at(metadata_.at(key).index()) + ", and not " +
       names.at(expected.index()));
}

}  // namespace llama
