#pragma once

// How a launch learns whether a body records what it recorded before, without building any IR.
//
// A recording leaves a *transcript*: for each call that the body made to `record::`, a hash of all
// the calls so far, and the call's result. A later launch runs the body again and *follows* the
// transcript: each call is only hashed, compared, and given the stored result. Where the hashes
// differ it switches to another transcript that matches so far. If there is none, the body has to
// be recorded.
//
// A device function's body has a transcript of its own. Following it is how a second call learns
// that it can share the first one's code.

#include <cstring>
#include <functional>
#include <memory>
#include <vector>

#include "core/hash.hpp"
#include "kiln/frontend/fragments.hpp"
#include "runtime/launch/specialization.hpp"

/// Starts each function of `record::` that a header calls, with its name and all its parameters.
#define KILN_TRANSCRIBE(...)                                                                 \
  if (::kiln::detail::Transcriber* transcriber = ::kiln::detail::Transcriber::listening()) { \
    return transcriber->call(__VA_ARGS__);                                                   \
  }

namespace kiln::detail {

struct Transcript {
  /// The running hash after each call. The last is for the end of the body.
  std::vector<u64> hashes;
  /// The bytes of each call's result, in order.
  std::vector<std::byte> results;
  /// Those of the device functions that the body calls.
  std::vector<std::shared_ptr<const Transcript>> functions;
};

/// The first call of a body that matches no transcript.
struct Mismatch {
  Where where;
  /// A host number among its arguments.
  std::optional<HostNumber> number;
};

/// Hashes the arguments of calls.
class CallHash {
 public:
  u64 value() const { return state_; }

  /// One inline multiplication in place of a call of `hash_bytes`, since a warm launch does this
  /// for every argument of every call in the body.
  template <class T>
    requires(std::is_integral_v<T> || std::is_enum_v<T>)
  void add(T word) {
    const auto product = __uint128_t(state_ ^ u64(word)) * 0x9e3779b97f4a7c15;
    state_ = (u64(product) ^ u64(product >> 64)) + 0x632be59bd9b4e019;
  }
  void add(const Handle& handle) {
    const bool is_foreign = own_recording != 0 && handle.recording != own_recording;
    if (is_foreign && imports != nullptr && handle.recording != 0) [[unlikely]] {
      add(import_number(handle) << 2 | 1);
      return;
    }
    add(handle.recording == 0 ? ~u64{0} : u64{handle.entry} << 2 | u64(is_foreign) << 1);
  }
  void add(Where where) {
    last.where = where.line() != 0 ? where : last.where;
    add(reinterpret_cast<u64>(where.file_name()) ^ u64{where.line()} << 44);
  }
  void add(HostNumber number) {
    last.number = number;
    add_all(number.type, number.bits);
  }
  void add(const TypePattern& type) {
    add(u64(type.scalar) | u64(u8(type.marker)) << 8 | u64(u8(type.width)) << 16 |
        u64{type.struct_bytes} << 32);
  }
  void add(ElementType type) { add_all(type.scalar, type.width, type.struct_bytes); }
  void add(const Term& term) { term.is_host ? add(term.number) : add(term.handle); }
  void add(const Place& place) { add_all(place.reference, place.index, place.where); }
  void add(const Place* place) { place != nullptr ? add(*place) : add(0); }
  void add(const IndexOperand& index) { add_all(index.handle, index.where); }
  void add(Box box) { add_all(box.rows, box.columns, box.swizzle); }
  void add(const MatrixShape& s) { add_all(s.m, s.n, s.k, s.input, s.accumulator, s.scope); }
  void add(const MatrixPlace& at) {
    add_all(at.memory, at.offset, at.stride, at.layout.column_major, at.layout.swizzle);
  }
  void add(std::string_view text) { add(hash_text(text)); }
  template <class T>
  void add(const std::optional<T>& maybe) {
    add(maybe.has_value());
    if (maybe) {
      add(*maybe);
    }
  }
  template <class T>
  void add(std::span<const T> items) {
    add(items.size());
    for (const T& item : items) {
      add(item);
    }
  }
  template <class T>
  void add(std::initializer_list<T> items) {
    add(std::span(items.begin(), items.size()));
  }
  void add_all(const auto&... all) { (add(all), ...); }

  /// The handle's place among the imports, to which it is added if it is new.
  u64 import_number(const Handle& handle) const;

  /// The number of the current run of the body. A handle from any other run hashes differently. It
  /// is 0 while a kernel is recorded, where the recorder itself refuses such handles.
  u64 own_recording = 0;
  /// For a device function: the handles from outside it, in the order of their first use. Each
  /// hashes as its place here.
  std::vector<Handle>* imports = nullptr;
  Mismatch last;

 private:
  u64 state_ = 0;
};

/// While it lives, it intercepts the calls that this thread's kernel body makes to `record::`, and
/// writes or follows a transcript of them.
class Transcriber {
 public:
  /// Gives a transcript whose call of that number has that hash, or null.
  using Find = std::function<const Transcript*(size_t call, u64 hash)>;

  /// Thrown through a body that needs a result which no transcript has.
  struct MissingResult {};

  /// Writes a transcript of a recording. With null, it suspends the enclosing Transcriber.
  explicit Transcriber(Transcript* written);
  /// Follows `first`, with no recorder.
  Transcriber(const Specialization& variant, const Transcript& first, Find find);
  Transcriber(const Transcriber&) = delete;
  Transcriber& operator=(const Transcriber&) = delete;
  ~Transcriber();

  /// This thread's Transcriber. Null inside a call that it has already intercepted, and where no
  /// transcript is written or followed.
  static Transcriber* listening() { return current; }
  /// The launch's facts while a transcript is being followed. Else null.
  static const Specialization* followed_variant();

  /// Makes this the Transcriber of a device function, which lists the handles from outside it in
  /// `imports`. If it writes, `recording` is the recorder's serial.
  void start_function(std::vector<Handle>& imports, u64 recording = 0) {
    hash_.imports = &imports;
    hash_.own_recording = recording != 0 ? recording : hash_.own_recording;
  }

  template <class Result, class... Parameters, class... Arguments>
  Result call(Result (*function)(Parameters...), const Arguments&... arguments) {
    return exchange([&] { return function(arguments...); }, reinterpret_cast<u64>(function),
                    arguments...);
  }

  /// Hashes `facts` as one call. Gives the stored result, or if it writes, what `compute` gives.
  template <class Compute, class... Facts>
  auto exchange(const Compute& compute, const Facts&... facts) {
    using Result = decltype(compute());
    hash_.last.number.reset();
    hash_.add_all(facts...);
    const bool has_result = step();
    if constexpr (std::is_void_v<Result>) {
      if (written_ != nullptr) {
        const Transcriber suspended(nullptr);
        compute();
      }
    } else {
      Result result = written_ != nullptr ? write(compute)
                      : has_result        ? take(Is<Result>())
                                          : placeholder<Result>();
      // What the host can look into must be the same in two transcripts that end alike.
      if constexpr (std::is_scalar_v<Result> || std::same_as<Result, ElementType>) {
        hash_.add(result);
      }
      return result;
    }
  }

  /// Null unless it writes.
  Transcript* written() const { return written_; }
  /// Null unless it follows one.
  const Transcript* followed() const { return followed_; }
  u64 hash() const { return hash_.value(); }
  /// Stops following, because a device function has not matched its own transcript.
  [[noreturn]] void give_up(const Mismatch& mismatch);

  /// For a call from a destructor, which may not throw. It counts towards the next call's hash.
  void note(const Handle& handle) noexcept { hash_.add(handle); }

  /// Call it at the end of the body. Gives the first call that matched no transcript, if there was
  /// one.
  std::optional<Mismatch> finish();

 private:
  /// Writes or compares the hash. Returns whether a transcript still matches.
  bool step() {
    if (followed_ != nullptr && calls_ < followed_->hashes.size() &&
        followed_->hashes[calls_] == hash_.value()) {
      ++calls_;
      return true;
    }
    return step_slow_path();
  }
  bool step_slow_path();

  template <class Compute>
  auto write(const Compute& compute) {
    const Transcriber suspended(nullptr);
    auto result = compute();
    // A function's results must not depend on how its caller names things.
    if (hash_.imports != nullptr) {
      make_own(result);
    }
    put(result);
    return result;
  }
  static void make_own(Handle& handle);
  static void make_own(Place& place) {
    make_own(place.reference);
    make_own(place.index);
  }
  static void make_own(auto& /*made_here*/) {}

  template <class T>
  void put(const T& result) {
    const auto bytes = std::as_bytes(std::span(&result, 1));
    written_->results.insert(written_->results.end(), bytes.begin(), bytes.end());
  }
  template <class T>
  void put(const std::vector<T>& results) {
    put(results.size());
    for (const T& result : results) {
      put(result);
    }
  }

  template <class T>
  T take(Is<T>) {
    T result;
    std::memcpy(static_cast<void*>(&result), &followed_->results[read_], sizeof result);
    read_ += sizeof result;
    if constexpr (std::same_as<T, Handle>) {
      adopt(result);
    } else if constexpr (std::same_as<T, Place>) {
      adopt(result.reference, result.index);
    } else if constexpr (std::same_as<T, record::Counting>) {
      adopt(result.loop, result.index);
    } else if constexpr (std::same_as<T, FragmentElement>) {
      adopt(result.value, result.row, result.column);
    }
    return result;
  }
  template <class T>
  std::vector<T> take(Is<std::vector<T>>) {
    std::vector<T> results(take(Is<size_t>()));
    for (T& result : results) {
      result = take(Is<T>());
    }
    return results;
  }
  void adopt(auto&... handles) const {
    ((handles.recording = handles.recording != 0 ? hash_.own_recording : 0), ...);
  }

  /// The result of a call that no transcript has. The host cannot look into a handle, so an empty
  /// one will do until the body ends. That avoids throwing through a body whose destructors record.
  template <class T>
  static T placeholder() {
    if constexpr (std::same_as<T, Handle> || std::same_as<T, Place> ||
                  std::same_as<T, record::Counting>) {
      return {};
    } else {
      throw MissingResult();  // NOLINT(bugprone-std-exception-baseclass): a body must not catch it.
    }
  }

  static inline constinit thread_local Transcriber* current = nullptr;

  Transcriber* outer_;
  CallHash hash_;
  Transcript* written_ = nullptr;
  const Specialization* variant_ = nullptr;
  const Transcript* followed_ = nullptr;
  Find find_;
  size_t calls_ = 0;
  size_t read_ = 0;
  std::optional<Mismatch> mismatch_;
};

}  // namespace kiln::detail
