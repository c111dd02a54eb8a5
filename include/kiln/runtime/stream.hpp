#pragma once

// Queued work. docs/runtime.md describes its order, its memory and its faults.

#include "kiln/runtime/tensor.hpp"

namespace kiln {

class Device;

namespace detail {
class DownloadState;
class StreamState;
struct EventState;
struct SequenceState;
struct StreamAccess;

void finish_download(DownloadState& download, std::span<std::byte> destination);
}  // namespace detail

/// A point in a stream's work, from `Stream::mark`.
class Event {
 public:
  /// Whether the work before it has finished. Never blocks, and leaves a fault for a wait to throw.
  bool done() const;
  /// Waits for the work before it, and throws a fault of that work.
  void wait() const;
  /// The device's time from `start` to this event. Waits for both, which must be of one device.
  double seconds_since(const Event& start,
                       std::source_location where = std::source_location::current()) const;

 private:
  friend class Stream;

  explicit Event(std::shared_ptr<const detail::EventState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::EventState> state_;
};

/// A buffer's contents on their way to the host, from `Stream::download`.
template <class T>
class Download {
 public:
  /// Waits for the copy. If it was queued behind a fault that had not been thrown yet, this throws
  /// that fault, every time.
  std::vector<T> get() const {
    return detail::host_vector<T>(size_,
                                  [&](auto bytes) { detail::finish_download(*state_, bytes); });
  }

 private:
  friend class Stream;

  Download(std::shared_ptr<detail::DownloadState> state, Index size)
      : state_(std::move(state)), size_(size) {}

  std::shared_ptr<detail::DownloadState> state_;
  Index size_;
};

/// Work that `Stream::record` has kept for replay. It keeps its kernels and buffers alive.
class Sequence {
 private:
  friend class Stream;

  explicit Sequence(std::shared_ptr<const detail::SequenceState> state)
      : state_(std::move(state)) {}

  std::shared_ptr<const detail::SequenceState> state_;
};

/// A handle to a queue of work on a device. Any thread may use it, and its work outlives it.
///
/// Streams run concurrently, yet results are those of all the calls made one after the other: where
/// work on two streams touches the same bytes and one of them writes, the later waits. A buffer of
/// another device is a UsageError, except as one side of a `copy`.
class Stream {
 public:
  /// The device that it queues on.
  Device device() const;

  /// A buffer whose contents are unspecified, for use on any stream. It may take the memory of a
  /// dropped buffer that this stream still works on. Throws DeviceError if memory runs out.
  AnyBuffer empty(ElementType type, Index size,
                  std::source_location where = std::source_location::current()) const;
  /// The same for a type that is known at compile time.
  template <detail::Storable T>
  Buffer<T> empty(Index size, std::source_location where = std::source_location::current()) const {
    return empty(detail::element_of<T>, size, where).template as<T>();
  }
  /// A dense tensor of that shape, in such a buffer.
  AnyTensor empty(ElementType type, const std::vector<Index>& shape,
                  std::source_location where = std::source_location::current()) const;
  template <detail::Storable T>
  Tensor<T> empty(std::span<const Index> shape,
                  std::source_location where = std::source_location::current()) const {
    const std::vector<Index> extents(shape.begin(), shape.end());
    return {empty(detail::element_of<T>, extents, where).storage().template as<T>(), extents};
  }
  template <detail::Storable T>
  Tensor<T> empty(std::initializer_list<Index> shape,
                  std::source_location where = std::source_location::current()) const {
    return empty<T>(std::span(shape), where);
  }

  /// A buffer with a copy of a vector, an array or a span.
  template <class Values>
  auto upload(const Values& values) const {
    using T = std::remove_cvref_t<decltype(*std::data(values))>;
    Buffer<T> buffer = empty<T>(Index(std::size(values)));
    write(buffer, {std::data(values), std::size(values)});
    return buffer;
  }
  /// The same for `std::vector<bool>`, which packs its bits.
  Buffer<bool> upload(const std::vector<bool>& values) const {
    return upload(std::vector<u8>(values.begin(), values.end())).as<bool>();
  }

  /// Replaces a buffer's contents. The sizes must be equal. The caller may reuse `values` on
  /// return.
  template <class T>
  void write(const Buffer<T>& to, std::type_identity_t<std::span<const T>> values,
             std::source_location where = std::source_location::current()) const {
    write_bytes(to, std::as_bytes(values), where);
  }

  /// Starts to copy a buffer to the host. Work queued later does not change the result.
  template <class T>
  Download<T> download(const Buffer<T>& from,
                       std::source_location where = std::source_location::current()) const {
    return {start_download(from, where), from.size()};
  }

  /// Copies `from` to `to`. The two must have one element type and size, and must not overlap.
  /// One of them may be of another device: the call then waits for `from`, and throws its faults,
  /// as a read does.
  void copy(const AnyBuffer& to, const AnyBuffer& from,
            std::source_location where = std::source_location::current()) const;

  /// Sets every element.
  template <class T>
  void fill(const Buffer<T>& to, const std::type_identity_t<T>& value,
            std::source_location where = std::source_location::current()) const {
    fill_bytes(to, std::as_bytes(std::span(&value, 1)), where);
  }

  /// The point after the work queued so far.
  Event mark(std::source_location where = std::source_location::current()) const;
  /// Makes later work wait for an event of this device. The caller does not wait.
  void wait_for(const Event& event,
                std::source_location where = std::source_location::current()) const;
  /// Waits for the work queued so far. Throws, once, if a kernel in it or before it faulted.
  void wait(std::source_location where = std::source_location::current()) const;

  /// Calls `body()`, and keeps what this thread queues on this stream meanwhile, without running
  /// it: launches, writes, copies and fills, with the arguments that they have now.
  template <class Body>
  Sequence record(Body body, std::source_location where = std::source_location::current()) const {
    return record_call([](void* erased) { (*static_cast<Body*>(erased))(); }, &body, where);
  }
  /// Queues a sequence that any stream of this device recorded.
  void replay(const Sequence& sequence,
              std::source_location where = std::source_location::current()) const;

  friend bool operator==(const Stream&, const Stream&) = default;

 private:
  friend struct detail::StreamAccess;
  using Where = const std::source_location&;

  explicit Stream(std::shared_ptr<detail::StreamState> state) : state_(std::move(state)) {}

  void write_bytes(const AnyBuffer& to, std::span<const std::byte> bytes, Where where) const;
  void fill_bytes(const AnyBuffer& to, std::span<const std::byte> element, Where where) const;
  std::shared_ptr<detail::DownloadState> start_download(const AnyBuffer& from, Where where) const;
  Sequence record_call(void (*call)(void*), void* body, Where where) const;

  std::shared_ptr<detail::StreamState> state_;
};

}  // namespace kiln
