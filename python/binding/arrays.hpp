#pragma once

// Python's arrays as Kiln's tensors and back, by DLPack. All of it needs the GIL.

#include <nanobind/nanobind.h>

#include <functional>
#include <optional>

#include "core/format.hpp"
#include "kiln/runtime/queue.hpp"
#include "kiln/runtime/tensor.hpp"

namespace kiln::python {

namespace nb = nanobind;

/// Python's traceback has the caller's line, so Kiln's messages name none.
inline constexpr std::source_location nowhere;

/// The handle of a CUDA or HIP stream, as Python holds it.
using NativeStream = std::uintptr_t;

/// Gives the subject of a message, such as `argument 2 of kernel 'saxpy' (In<f32>)`.
using Subject = std::function<std::string()>;

/// A device as DLPack names it.
struct Place {
  friend auto operator<=>(Place, Place) = default;

  int kind = 0;
  int index = 0;
};

bool is_array(nb::handle object);

/// Raises TypeError: `subject` takes `wanted`, and not an object of that type.
[[noreturn]] void refuse_type(const Subject& subject, const char* wanted, nb::handle object);

/// The device and the stream of one call.
class CallSite {
 public:
  /// The device is that of the first array among `objects`, else `cpu`. On a GPU the stream is
  /// `given`, else the current one of the first array whose library has one, else the null stream.
  /// On `cpu` it is the thread's own, so that no thread sees another's fault.
  CallSite(std::span<PyObject* const> objects, std::optional<NativeStream> given);

  const Stream& stream() const { return stream_; }

  /// A view that is ready on the stream, and keeps the array alive until the work on it is done.
  AnyTensor borrow(nb::handle array, bool is_written, const Subject& subject) const;
  /// An object that another library's `from_dlpack` takes.
  nb::object lend(const AnyTensor& tensor) const;

  /// Calls `queue_work` without the GIL. On `cpu` it then waits, and throws the work's fault.
  void run(const std::function<void()>& queue_work) const;

 private:
  nb::object ask_for_capsule(nb::handle array) const;
  AnyTensor take_over(nb::handle array, bool is_written) const;

  Place place_;
  NativeStream native_;
  Stream stream_;
};

/// Adds `Result` and `wait`.
void bind_arrays(nb::module_& module);

}  // namespace kiln::python
