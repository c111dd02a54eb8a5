// The functions of kiln/runtime.h. No exception leaves one.

#include <cstring>
#include <list>

#include "core/format.hpp"
#include "core/scalar.hpp"
#include "kiln/core/error.hpp"
#include "kiln/runtime.h"
#include "kiln/runtime/interop.hpp"
#include "runtime/memory/transfers.hpp"
#include "runtime/module/module.hpp"

using namespace kiln;

// NOLINTBEGIN(readability-identifier-naming): these are C's names.
struct kiln_stream : Stream {};
struct kiln_buffer : AnyBuffer {};
struct kiln_module : detail::ModuleState {};
// NOLINTEND(readability-identifier-naming)

namespace {

static_assert(KILN_F32 == int(Scalar::f32) && KILN_E2M1X2 == int(last_scalar));

/// A C caller has no line for messages.
constexpr std::source_location nowhere;

thread_local std::string last_error;

kiln_status report(kiln_status status, const char* message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    // Short enough for the string's inline storage, so this cannot throw.
    last_error = "out of memory.";
  }
  return status;
}

kiln_status guarded(const auto& body) noexcept {
  try {
    body();
    return KILN_OK;
  } catch (const UsageError& error) {
    return report(KILN_USAGE_ERROR, error.what());
  } catch (const DeviceError& error) {
    return report(KILN_DEVICE_ERROR, error.what());
  } catch (const std::bad_alloc&) {
    return report(KILN_OTHER_ERROR, "out of memory.");
  } catch (const std::exception& error) {
    return report(KILN_OTHER_ERROR, error.what());
  }
}

/// Throws UsageError for a null pointer, unless it points to no elements.
template <class T>
T* given(T* pointer, const char* name, size_t elements = 1) {
  if (pointer == nullptr && elements != 0) {
    throw UsageError(format("'{}' is null.", name));
  }
  return pointer;
}

#define KILN_GIVEN(pointer) (*given(pointer, #pointer))

Scalar to_scalar(const kiln_scalar& type) {
  // C lets an enum hold any int, and C++ does not.
  int number = 0;
  std::memcpy(&number, &type, sizeof number);
  if (number < 0 || number > int(last_scalar)) {
    throw UsageError(format("{} is not a kiln_scalar.", number));
  }
  return Scalar(number);
}

ElementType to_element(const kiln_element& element) {
  const Scalar scalar = to_scalar(element.scalar);
  if (!is_line_width(element.width)) {
    throw UsageError(format("an element's width is 1, 2, 4, 8 or 16, not {}.", element.width));
  }
  const bool is_word = scalar >= Scalar::u8 && scalar <= Scalar::u32 && element.width == 1;
  if (element.struct_bytes != 0 && (!is_word || element.struct_bytes % size_of({scalar}) != 0)) {
    throw UsageError("a struct has a width of 1, and a scalar of u8, u16 or u32 that divides it.");
  }
  return {scalar, u8(element.width), element.struct_bytes};
}

/// All of a buffer of the stream's device, which must have as many bytes as the host's side.
detail::BufferRange whole(const Stream& stream, const AnyBuffer& buffer, size_t bytes) {
  const auto range = detail::BufferAccess::whole_range(buffer, bytes, nowhere);
  if (range.memory != nullptr &&
      &range.memory->device() != &detail::DeviceAccess::state(stream.device())) {
    throw UsageError(format("the buffer belongs to the device '{}', not to '{}'.",
                            range.memory->device().name(), stream.device().name()));
  }
  return range;
}

AnyTensor to_tensor(const kiln_tensor& tensor) {
  if (tensor.rank > max_rank) {
    throw UsageError(format("a tensor has up to {} axes, not {}.", max_rank, tensor.rank));
  }
  const AnyBuffer& buffer = KILN_GIVEN(tensor.buffer);
  const std::vector<Index> shape(given(tensor.shape, "tensor.shape", tensor.rank),
                                 tensor.shape + tensor.rank);
  if (tensor.strides != nullptr || tensor.rank == 0) {
    return {buffer, shape, {tensor.strides, tensor.strides + tensor.rank}, tensor.offset, nowhere};
  }
  if (tensor.offset != 0) {
    throw UsageError("a tensor with an offset needs strides.");
  }
  return {buffer, shape, nowhere};
}

/// A view that Kiln made, with all that its fields point to.
class OwnedTensor : public kiln_tensor {
 public:
  explicit OwnedTensor(AnyTensor view)
      : kiln_tensor{}, view_(std::move(view)), storage_{view_.storage()} {
    buffer = &storage_;
    rank = view_.shape().size();
    shape = view_.shape().data();
    strides = view_.strides().data();
    offset = view_.offset();
  }
  OwnedTensor(const OwnedTensor&) = delete;
  OwnedTensor& operator=(const OwnedTensor&) = delete;

 private:
  AnyTensor view_;
  kiln_buffer storage_;
};

kiln_status wrap(kiln_stream* stream, kiln_element element, auto* address, int64_t size,
                 kiln_buffer** buffer) {
  return guarded([&] {
    kiln_buffer*& made = KILN_GIVEN(buffer);
    made = new kiln_buffer{wrap_buffer(KILN_GIVEN(stream).device(), to_element(element),
                                       given(address, "address", size), size, {}, nowhere)};
  });
}

kiln_status take_over(kiln_stream* stream, auto* managed, const kiln_tensor** tensor) {
  return guarded([&] {
    const kiln_tensor*& made = KILN_GIVEN(tensor);
    made = new OwnedTensor(from_dlpack(KILN_GIVEN(stream), managed, nowhere));
  });
}

Device open_device(const char* name) {
  return name == nullptr ? Device::open() : Device::open(name);
}

/// `tensors` keeps what the result points to.
detail::Argument to_argument(const kiln_argument& argument, size_t position,
                             std::list<AnyTensor>& tensors) {
  const int set = int(argument.number != nullptr) + int(argument.buffer != nullptr) +
                  int(argument.tensor != nullptr);
  if (set != 1) {
    throw UsageError(
        format("argument {} sets {} of number, buffer and tensor. Set one.", position + 1, set));
  }
  if (argument.tensor != nullptr) {
    return detail::untyped_argument(tensors.emplace_back(to_tensor(*argument.tensor)));
  }
  if (argument.buffer != nullptr) {
    return {.buffer = argument.buffer};
  }
  detail::HostNumber number{to_scalar(argument.type)};
  std::memcpy(&number.bits, argument.number, size_of({number.type}));
  number.bits = number.type == Scalar::boolean ? u64(number.bits != 0) : number.bits;
  return {.number = number};
}

Grid to_grid(const kiln_grid& grid) {
  const auto& [cubes, units] = grid;
  const Extent count = {cubes[0], cubes[1], cubes[2]};
  return units[0] == 0 && units[1] == 0 && units[2] == 0
             ? Grid::blocks(count, 1, {}, nowhere)
             : Grid(count, {units[0], units[1], units[2]}, nowhere);
}

}  // namespace

const char* kiln_last_error() {
  return last_error.c_str();
}

kiln_status kiln_stream_create(const char* device, kiln_stream** stream) {
  return guarded([&] {
    kiln_stream*& made = KILN_GIVEN(stream);
    made = new kiln_stream{open_device(device).new_stream()};
  });
}

kiln_status kiln_stream_wrap(const char* device, void* native, kiln_stream** stream) {
  return guarded([&] {
    kiln_stream*& made = KILN_GIVEN(stream);
    made = new kiln_stream{wrap_stream(open_device(device), native, nowhere)};
  });
}

kiln_status kiln_stream_wait(kiln_stream* stream) {
  return guarded([&] { KILN_GIVEN(stream).wait(nowhere); });
}

void kiln_stream_release(kiln_stream* stream) {
  delete stream;
}

kiln_status kiln_buffer_create(kiln_stream* stream, kiln_element element, int64_t size,
                               kiln_buffer** buffer) {
  return guarded([&] {
    kiln_buffer*& made = KILN_GIVEN(buffer);
    made = new kiln_buffer{KILN_GIVEN(stream).empty(to_element(element), size, nowhere)};
  });
}

kiln_status kiln_buffer_wrap(kiln_stream* stream, kiln_element element, void* address, int64_t size,
                             kiln_buffer** buffer) {
  return wrap(stream, element, address, size, buffer);
}

kiln_status kiln_buffer_wrap_const(kiln_stream* stream, kiln_element element, const void* address,
                                   int64_t size, kiln_buffer** buffer) {
  return wrap(stream, element, address, size, buffer);
}

kiln_status kiln_buffer_slice(const kiln_buffer* whole, int64_t offset, int64_t count,
                              kiln_buffer** buffer) {
  return guarded([&] {
    kiln_buffer*& made = KILN_GIVEN(buffer);
    made = new kiln_buffer{KILN_GIVEN(whole).slice(offset, count, nowhere)};
  });
}

kiln_status kiln_buffer_write(kiln_stream* stream, const kiln_buffer* buffer, const void* from,
                              size_t bytes) {
  return guarded([&] {
    const detail::BufferRange range = whole(KILN_GIVEN(stream), KILN_GIVEN(buffer), bytes);
    detail::BufferAccess::check_writable(*buffer, nowhere);
    detail::write(detail::StreamAccess::state(*stream), range,
                  static_cast<const std::byte*>(given(from, "from", bytes)));
  });
}

kiln_status kiln_buffer_read(kiln_stream* stream, const kiln_buffer* buffer, void* to,
                             size_t bytes) {
  return guarded([&] {
    const detail::BufferRange range = whole(KILN_GIVEN(stream), KILN_GIVEN(buffer), bytes);
    detail::read(detail::StreamAccess::state(*stream), range,
                 static_cast<std::byte*>(given(to, "to", bytes)));
  });
}

void kiln_buffer_release(kiln_buffer* buffer) {
  delete buffer;
}

kiln_status kiln_tensor_from_dlpack(kiln_stream* stream, DLManagedTensorVersioned* managed,
                                    const kiln_tensor** tensor) {
  return take_over(stream, managed, tensor);
}

kiln_status kiln_tensor_from_legacy_dlpack(kiln_stream* stream, DLManagedTensor* managed,
                                           const kiln_tensor** tensor) {
  return take_over(stream, managed, tensor);
}

void kiln_tensor_release(const kiln_tensor* tensor) {
  delete static_cast<const OwnedTensor*>(tensor);
}

kiln_status kiln_tensor_to_dlpack(kiln_stream* stream, const kiln_tensor* tensor,
                                  DLManagedTensorVersioned** managed) {
  return guarded([&] {
    DLManagedTensorVersioned*& made = KILN_GIVEN(managed);
    made = to_dlpack(KILN_GIVEN(stream), to_tensor(KILN_GIVEN(tensor)), nowhere);
  });
}

kiln_status kiln_module_load(const char* path, kiln_module** module) {
  return guarded([&] {
    kiln_module*& made = KILN_GIVEN(module);
    made = new kiln_module{detail::ModuleState::from_file(given(path, "path"))};
  });
}

kiln_status kiln_module_from_bytes(const void* contents, size_t bytes, kiln_module** module) {
  return guarded([&] {
    kiln_module*& made = KILN_GIVEN(module);
    const auto* start = static_cast<const std::byte*>(given(contents, "contents", bytes));
    made = new kiln_module{detail::ModuleState::from_bytes({start, bytes})};
  });
}

void kiln_module_release(kiln_module* module) {
  delete module;
}

kiln_status kiln_launch(kiln_stream* stream, const kiln_module* module, const char* kernel,
                        const kiln_grid* grid, const kiln_argument* arguments, size_t count) {
  return guarded([&] {
    detail::StoredKernel& stored = *KILN_GIVEN(module).find(given(kernel, "kernel"));
    const Grid launched = to_grid(KILN_GIVEN(grid));
    if (count > detail::max_parameters) {
      throw UsageError(
          format("a launch has up to {} arguments, not {}.", detail::max_parameters, count));
    }
    std::array<detail::Argument, detail::max_parameters> passed;
    std::list<AnyTensor> tensors;
    for (size_t i = 0; i < count; ++i) {
      passed.at(i) = to_argument(given(arguments, "arguments")[i], i, tensors);
    }
    detail::launch(stored, {KILN_GIVEN(stream), nowhere}, launched, std::span(passed).first(count));
  });
}
