#pragma once

// Copies and fills. Their ranges belong to the stream's device, and may be empty.

#include "runtime/streams/stream_state.hpp"

namespace kiln::detail {

/// The caller may reuse `from` as soon as this returns.
void write(StreamState& stream, const BufferRange& to, const std::byte* from);

/// Waits, and throws a fault that reaches the stream or taints the bytes.
void read(StreamState& stream, const BufferRange& from, std::byte* to);

/// For bytes that other code on the host reads, and whose work is retired: throws as `read` would.
void throw_if_tainted(const BufferRange& range);

/// The two ranges have the same size and do not overlap.
void copy(StreamState& stream, const BufferRange& to, const BufferRange& from);

/// Reads `from` on `reader` as `read` does, and queues the writes of `to` on `writer`, which is of
/// another device. It holds a few pieces on the host at a time. A fault leaves `to` as it was.
void copy_between_devices(StreamState& writer, const BufferRange& to, StreamState& reader,
                          const BufferRange& from);

/// The range is a whole number of elements.
void fill(StreamState& stream, const BufferRange& to, std::span<const std::byte> element);

/// The state of a Download.
class DownloadState {
 public:
  /// With `in_place` nothing is copied until `finish`, so the host must be able to reach `from`,
  /// and no later work may write it. `whole` is the read that `from` is a piece of.
  DownloadState(StreamState& stream, const BufferRange& from, bool in_place = false,
                const BufferRange* whole = nullptr);
  DownloadState(const DownloadState&) = delete;
  DownloadState& operator=(const DownloadState&) = delete;
  ~DownloadState();

  /// Waits, and copies the bytes out unless a fault has reached or tainted them.
  void finish(std::byte* to);

 private:
  DeviceState& device_;
  std::optional<Memory> staging_;
  BufferRange source_;
  std::weak_ptr<Memory> origin_;
  std::shared_ptr<Readback> readback_ = std::make_shared<Readback>();
};

}  // namespace kiln::detail
