#pragma once

// Memory and streams that Kiln shares with other code in the process. Nothing here copies.
// docs/interop.md has the rules. The devices `vulkan` and `check` refuse all of it.

#include <functional>

#include "kiln/runtime/device.hpp"
#include "kiln/runtime/tensor.hpp"

// As <dlpack/dlpack.h> defines them. Only code that looks inside one needs that header.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace kiln {

/// A buffer on the caller's memory: the host's for `cpu`, and what the GPU reaches for `cuda` and
/// `hip`. It is ordered against every other buffer on the same bytes.
///
/// Kiln keeps `owner` until the last handle is dropped and the work on the bytes is done. With no
/// owner, dropping the last handle waits for that work, so the memory is the caller's again at
/// once.
AnyBuffer wrap_buffer(const Device& device, ElementType type, void* address, Index size,
                      std::shared_ptr<const void> owner = {},
                      std::source_location where = std::source_location::current());
/// The same, read-only: a command that would write it throws UsageError.
AnyBuffer wrap_buffer(const Device& device, ElementType type, const void* address, Index size,
                      std::shared_ptr<const void> owner = {},
                      std::source_location where = std::source_location::current());
/// The same with the type of the pointer, and read-only if that is const.
template <class T>
Buffer<std::remove_const_t<T>> wrap_buffer(
    const Device& device, T* address, Index size, std::shared_ptr<const void> owner = {},
    std::source_location where = std::source_location::current()) {
  using Element = std::remove_const_t<T>;
  return wrap_buffer(device, detail::element_of<Element>, address, size, std::move(owner), where)
      .template as<Element>();
}

/// Where a buffer's first element lies, for as long as the buffer lives. Use it in `run_native`.
void* native_address(const AnyBuffer& buffer,
                     std::source_location where = std::source_location::current());
/// The same as a pointer to its type.
template <class T>
T* native_address(const Buffer<T>& buffer,
                  std::source_location where = std::source_location::current()) {
  return static_cast<T*>(native_address(static_cast<const AnyBuffer&>(buffer), where));
}

/// A stream that queues on the caller's `cudaStream_t`, `CUstream` or `hipStream_t`, which may be
/// null. That must live until the last handle is dropped.
Stream wrap_stream(const Device& device, void* native,
                   std::source_location where = std::source_location::current());

/// The CUDA or HIP stream that a stream queues on, for as long as a handle to it lives.
void* native_stream(const Stream& stream,
                    std::source_location where = std::source_location::current());

/// The buffers that other code touches. One that it both reads and writes is among the writes.
struct NativeAccess {
  /// Those that it only reads.
  std::vector<AnyBuffer> reads;
  /// Those that it may write.
  std::vector<AnyBuffer> writes;
};

/// Calls `body` now, and orders what it does to those buffers as a command of the stream.
///
/// On a GPU `body` queues its work on `native_stream(stream)`, and the host does not wait. On `cpu`
/// this first waits as `stream.wait()` does, and `body` does the work itself.
void run_native(const Stream& stream, const NativeAccess& access, const std::function<void()>& body,
                std::source_location where = std::source_location::current());

/// A view of a DLPack tensor of the stream's device, whose producer has made it ready on that
/// stream. Kiln calls its deleter as it would drop an owner, and also if this throws.
AnyTensor from_dlpack(const Stream& stream, DLManagedTensorVersioned* tensor,
                      std::source_location where = std::source_location::current());
/// The same for the form from before DLPack 1.0.
AnyTensor from_dlpack(const Stream& stream, DLManagedTensor* tensor,
                      std::source_location where = std::source_location::current());

/// A DLPack view that is ready for a consumer on that stream; on `cpu` this waits. It keeps the
/// tensor and the stream until its deleter is called.
DLManagedTensorVersioned* to_dlpack(const Stream& stream, const AnyTensor& tensor,
                                    std::source_location where = std::source_location::current());
/// The same in the form from before DLPack 1.0, which cannot describe a read-only tensor.
DLManagedTensor* to_legacy_dlpack(const Stream& stream, const AnyTensor& tensor,
                                  std::source_location where = std::source_location::current());

}  // namespace kiln
