// Tensors to and from DLPack.

#include "runtime/interop/dlpack.hpp"

#include <algorithm>
#include <charconv>

#include "core/diagnostics/log.hpp"
#include "core/format.hpp"
#include "core/scalar.hpp"
#include "runtime/interop/native.hpp"
#include "runtime/process/plugins.hpp"

namespace kiln {
namespace {

using namespace dlpack;
using detail::BufferAccess;
using detail::Sharing;
using detail::StreamAccess;
using Where = const std::source_location&;

struct TypeRow {
  Scalar scalar;
  DLDataType dtype;
};

/// The codes above kDLBfloat are numbers, since an old header lacks their names.
constexpr std::array<TypeRow, 17> types = {{{Scalar::boolean, {6, 8, 1}},
                                            {Scalar::i8, {kDLInt, 8, 1}},
                                            {Scalar::i16, {kDLInt, 16, 1}},
                                            {Scalar::i32, {kDLInt, 32, 1}},
                                            {Scalar::i64, {kDLInt, 64, 1}},
                                            {Scalar::u8, {kDLUInt, 8, 1}},
                                            {Scalar::u16, {kDLUInt, 16, 1}},
                                            {Scalar::u32, {kDLUInt, 32, 1}},
                                            {Scalar::u64, {kDLUInt, 64, 1}},
                                            {Scalar::f16, {kDLFloat, 16, 1}},
                                            {Scalar::f32, {kDLFloat, 32, 1}},
                                            {Scalar::f64, {kDLFloat, 64, 1}},
                                            {Scalar::bf16, {kDLBfloat, 16, 1}},
                                            {Scalar::e4m3, {10, 8, 1}},
                                            {Scalar::e5m2, {12, 8, 1}},
                                            {Scalar::ue8m0, {14, 8, 1}},
                                            {Scalar::e2m1x2, {17, 4, 2}}}};

ElementType element_of(DLDataType dtype, Where where) {
  for (const auto& [scalar, known] : types) {
    if (known.code == dtype.code && known.bits == dtype.bits && dtype.lanes % known.lanes == 0 &&
        is_line_width(dtype.lanes / known.lanes)) {
      return {scalar, u8(dtype.lanes / known.lanes)};
    }
  }
  fail_at(location_of(where),
          format("Kiln has no type for DLPack's code {} with {} bits and {} lanes.", dtype.code,
                 dtype.bits, dtype.lanes));
}

DLDataType dtype_of(ElementType element, Where where) {
  const auto* row = std::ranges::find(types, element.scalar, &TypeRow::scalar);
  if (row == types.end() || element.struct_bytes != 0) {
    fail_at(location_of(where),
            format("DLPack has no type for {}. View the buffer `as` another.", to_string(element)));
  }
  return {row->dtype.code, row->dtype.bits, u16(row->dtype.lanes * element.width)};
}

DLDevice place_of(const Device& device, Where where) {
  if (detail::sharing_of(detail::DeviceAccess::state(device), where) == Sharing::host) {
    return {kDLCPU, 0};
  }
  const std::string_view name = device.name();
  DLDevice place{device.target().backend == Backend::ptx ? kDLCUDA : kDLROCM, 0};
  std::from_chars(name.begin() + name.find(':') + 1, name.end(), place.device_id);
  return place;
}

/// Pinned and managed memory serve the host too, and every GPU of their vendor.
bool serves(DLDevice place, DLDevice wanted) {
  if (place.device_type == kDLCUDAHost || place.device_type == kDLCUDAManaged) {
    return wanted.device_type != kDLROCM;
  }
  if (place.device_type == kDLROCMHost) {
    return wanted.device_type != kDLCUDA;
  }
  return place.device_type == wanted.device_type &&
         (place.device_type == kDLCPU || place.device_id == wanted.device_id);
}

std::string name_of(DLDevice place) {
  if (place.device_type == kDLCUDA || place.device_type == kDLROCM) {
    return format("'{}:{}'", place.device_type == kDLCUDA ? "cuda" : "hip", place.device_id);
  }
  return place.device_type == kDLCPU
             ? "'cpu'"
             : format("a device of DLPack's type {}", int(place.device_type));
}

/// The elements that a tensor spans, counted from its element (0, 0, ...).
struct Layout {
  std::vector<Index> shape;
  std::vector<Index> strides;
  Index lowest = 0;
  Index count = 0;
};

Layout layout_of(const DLTensor& tensor, Where where) {
  if (tensor.ndim < 0 || tensor.ndim > max_rank || (tensor.ndim > 0 && tensor.shape == nullptr)) {
    fail_at(location_of(where), format("the DLPack tensor has {} axes, where Kiln takes 0 to {} "
                                       "with their extents.",
                                       tensor.ndim, max_rank));
  }
  Layout layout{{tensor.shape, tensor.shape + tensor.ndim}, std::vector<Index>(tensor.ndim)};
  // A shape that is negative is for AnyTensor to refuse.
  if (std::ranges::any_of(layout.shape, [](Index extent) { return extent <= 0; })) {
    return layout;
  }
  layout.count = 1;
  for (size_t axis = tensor.ndim; axis-- > 0;) {
    const Index stride = tensor.strides != nullptr ? tensor.strides[axis] : layout.count;
    const Wide reach = Wide(stride) * (layout.shape[axis] - 1);
    if (std::max(reach, -reach) + layout.count > max_buffer_bytes) {
      fail_at(location_of(where), "the DLPack tensor spans more than a buffer can hold.");
    }
    layout.strides[axis] = stride;
    layout.lowest += std::min<Index>(Index(reach), 0);
    layout.count += std::abs(Index(reach));
  }
  return layout;
}

template <class Managed>
std::shared_ptr<const void> take_over(Managed* tensor, Where where) {
  if (tensor == nullptr) {
    fail_at(location_of(where), "the DLPack tensor is null.");
  }
  detail::keep_code_loaded(reinterpret_cast<const void*>(tensor->deleter));
  return std::shared_ptr<Managed>(tensor, [](Managed* dropped) {
    if (dropped->deleter != nullptr) {
      dropped->deleter(dropped);
    }
  });
}

AnyTensor view(const Stream& stream, const DLTensor& tensor, bool is_read_only,
               const std::shared_ptr<const void>& owner, Where where) {
  const Device device = stream.device();
  const DLDevice wanted = place_of(device, where);
  if (!serves(tensor.device, wanted)) {
    fail_at(location_of(where), format("the DLPack tensor is on {}, and the stream on '{}'.",
                                       name_of(tensor.device), device.name()));
  }
  const ElementType type = element_of(tensor.dtype, where);
  const Layout layout = layout_of(tensor, where);
  auto* const start = reinterpret_cast<void*>(reinterpret_cast<u64>(tensor.data) +
                                              tensor.byte_offset + layout.lowest * size_of(type));
  const void* const constant = start;
  const AnyBuffer buffer = is_read_only
                               ? wrap_buffer(device, type, constant, layout.count, owner, where)
                               : wrap_buffer(device, type, start, layout.count, owner, where);
  if (wanted.device_type != kDLCPU) {
    detail::mark_written(StreamAccess::state(stream), buffer);
  }
  return {buffer, layout.shape, layout.strides, -layout.lowest, where};
}

/// The context of an exported tensor, which the consumer frees through the deleter.
template <class Managed>
struct Export {
  /// The consumer may have left work on a GPU's stream, which the memory must outlive.
  ~Export() {
    try {
      if (managed.dl_tensor.device.device_type != kDLCPU) {
        detail::mark_written(StreamAccess::state(stream), tensor.storage());
      }
    } catch (const std::exception& error) {
      write_log(LogLevel::debug, error.what());
    }
  }

  Stream stream;
  AnyTensor tensor;
  Managed managed;
};

bool is_read_only(const AnyTensor& tensor) {
  const detail::Memory* memory = BufferAccess::range(tensor.storage()).memory;
  return memory != nullptr && memory->is_read_only();
}

template <class Managed>
Managed* hand_out(const Stream& stream, const AnyTensor& tensor, Where where) {
  const AnyBuffer& storage = tensor.storage();
  const DLDevice place = place_of(stream.device(), where);
  const DLDataType dtype = dtype_of(storage.element_type(), where);
  run_native(
      stream, is_read_only(tensor) ? NativeAccess{{storage}} : NativeAccess{{}, {storage}}, [] {},
      where);
  const u64 address = reinterpret_cast<u64>(native_address(storage, where)) +
                      tensor.offset() * size_of(storage.element_type());
  // Many consumers ignore `byte_offset`.
  const DLTensor head{reinterpret_cast<void*>(tensor.size() > 0 ? address : 0), place,
                      int(tensor.shape().size()), dtype};
  auto* const held = new Export<Managed>{stream, tensor, {.dl_tensor = head}};
  held->managed.dl_tensor.shape = const_cast<Index*>(held->tensor.shape().data());
  held->managed.dl_tensor.strides = const_cast<Index*>(held->tensor.strides().data());
  held->managed.manager_ctx = held;
  held->managed.deleter = [](Managed* self) {
    delete static_cast<Export<Managed>*>(self->manager_ctx);
  };
  return &held->managed;
}

}  // namespace

AnyTensor from_dlpack(const Stream& stream, DLManagedTensorVersioned* tensor,
                      std::source_location where) {
  const auto owner = take_over(tensor, where);
  if (tensor->version.major != major_version) {
    fail_at(location_of(where),
            format("the tensor is of DLPack {}.{}, and Kiln reads {}.x.", tensor->version.major,
                   tensor->version.minor, major_version));
  }
  if ((tensor->flags & padded_flag) != 0 && tensor->dl_tensor.dtype.bits < 8) {
    fail_at(location_of(where), "Kiln takes DLPack's 4-bit floats packed in pairs, not padded.");
  }
  return view(stream, tensor->dl_tensor, (tensor->flags & read_only_flag) != 0, owner, where);
}

AnyTensor from_dlpack(const Stream& stream, DLManagedTensor* tensor, std::source_location where) {
  const auto owner = take_over(tensor, where);
  return view(stream, tensor->dl_tensor, false, owner, where);
}

DLManagedTensorVersioned* to_dlpack(const Stream& stream, const AnyTensor& tensor,
                                    std::source_location where) {
  auto* const managed = hand_out<DLManagedTensorVersioned>(stream, tensor, where);
  managed->version = {major_version, minor_version};
  managed->flags = is_read_only(tensor) ? read_only_flag : 0;
  return managed;
}

DLManagedTensor* to_legacy_dlpack(const Stream& stream, const AnyTensor& tensor,
                                  std::source_location where) {
  if (is_read_only(tensor)) {
    fail_at(location_of(where), "the legacy DLPack cannot say that a tensor is read-only.");
  }
  return hand_out<DLManagedTensor>(stream, tensor, where);
}

}  // namespace kiln
