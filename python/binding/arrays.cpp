#include "binding/arrays.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <algorithm>
#include <map>

#include "kiln/core/error.hpp"
#include "kiln/runtime/interop.hpp"
#include "runtime/interop/dlpack.hpp"

namespace kiln::python {
namespace {

using namespace nb::literals;

constexpr Place host = {kDLCPU, 0};
/// What Python's protocol calls CUDA's null stream. HIP's is 0.
constexpr NativeStream cuda_null_stream = 1;

/// The table that DLPack 1.3 lets an array's type offer as `__dlpack_c_exchange_api__`. PyTorch's
/// `__dlpack__` alone takes longer than a launch. A function that fails sets Python's error.
struct ExchangeApi {
  u32 major_version;
  u32 minor_version;
  const void* older_table;
  const void* allocate;
  /// Unlike `__dlpack__`, it orders no stream behind the array's current one.
  int (*to_managed)(void* array, DLManagedTensorVersioned** tensor);
  const void* from_managed;
  /// May be null.
  int (*describe)(void* array, DLTensor* tensor);
  int (*current_stream)(int kind, int index, void** stream);
};

struct TypeFacts {
  bool is_array = false;
  const ExchangeApi* exchange = nullptr;
};

/// Cached, because looking for an attribute that is not there raises an exception.
TypeFacts facts_of(nb::handle object) {
  static std::map<PyObject*, TypeFacts> known;
  const nb::handle type = object.type();
  if (const auto found = known.find(type.ptr()); found != known.end()) {
    return found->second;
  }
  TypeFacts facts{nb::hasattr(type, "__dlpack__") && nb::hasattr(type, "__dlpack_device__")};
  const nb::object table = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (constexpr const char* name = "dlpack_exchange_api"; PyCapsule_IsValid(table.ptr(), name)) {
    const auto* api = static_cast<const ExchangeApi*>(PyCapsule_GetPointer(table.ptr(), name));
    facts.exchange = api->major_version == dlpack::major_version ? api : nullptr;
  }
  // The reference is kept, so that no other type gets this address.
  known.emplace(type.inc_ref().ptr(), facts);
  return facts;
}

void check(int status) {
  if (status != 0) {
    throw nb::python_error();
  }
}

/// A tuple that is never freed.
nb::handle interned(std::initializer_list<const char*> names) {
  nb::list all;
  for (const char* name : names) {
    all.append(nb::steal(PyUnicode_InternFromString(name)));
  }
  return nb::tuple(all).release();
}

Place place_of(nb::handle array) {
  if (const ExchangeApi* api = facts_of(array).exchange; api && api->describe) {
    DLTensor tensor;
    check(api->describe(array.ptr(), &tensor));
    return {tensor.device.device_type, tensor.device.device_id};
  }
  const auto [kind, index] = nb::cast<std::pair<int, int>>(array.attr("__dlpack_device__")());
  return {kind, index};
}

/// Memory that is on no GPU that Kiln knows counts as the host's. If the host cannot reach it,
/// `from_dlpack` refuses it by name.
Place choose_place(std::span<PyObject* const> objects) {
  const auto first = std::ranges::find_if(objects, is_array);
  const Place place = first != objects.end() ? place_of(*first) : host;
  if (place.kind == kDLCUDA || place.kind == kDLCUDAManaged) {
    return {kDLCUDA, place.index};
  }
  return place.kind == kDLROCM ? place : host;
}

/// The stream on which the array's library now queues its work for that GPU, if it says.
std::optional<NativeStream> current_stream(nb::handle array, Place gpu) {
  if (!is_array(array) || place_of(array) != gpu) {
    return std::nullopt;
  }
  if (const ExchangeApi* api = facts_of(array).exchange) {
    void* stream = nullptr;
    check(api->current_stream(gpu.kind, gpu.index, &stream));
    return reinterpret_cast<NativeStream>(stream);
  }
  // An older PyTorch has no such table.
  const nb::handle torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  if (torch.is_valid() && nb::isinstance(array, nb::getattr(torch, "Tensor"))) {
    const nb::object stream = torch.attr("cuda").attr("current_stream")(gpu.index);
    return nb::cast<NativeStream>(stream.attr("cuda_stream"));
  }
  return std::nullopt;
}

NativeStream choose_stream(std::span<PyObject* const> objects, Place place,
                           std::optional<NativeStream> given) {
  if (place == host && given) {
    throw UsageError("'stream' is for arrays on a GPU, and this call runs on 'cpu'.");
  }
  for (size_t i = 0; place != host && !given && i < objects.size(); ++i) {
    given = current_stream(objects[i], place);
  }
  return given.value_or(0);
}

/// Those that calls have used.
std::map<Place, Device> gpus;

Stream open_stream(Place place, NativeStream native) {
  if (place == host) {
    thread_local const Stream own = Device::open("cpu").new_stream();
    return own;
  }
  if (!gpus.contains(place)) {
    const char* vendor = place.kind == kDLCUDA ? "cuda" : "hip";
    gpus.emplace(place, Device::open(format("{}:{}", vendor, place.index)));
  }
  return wrap_stream(gpus.at(place), reinterpret_cast<void*>(native), nowhere);
}

void wait_for_gpus() {
  const std::map<Place, Device> used = gpus;
  const nb::gil_scoped_release released;
  for (const auto& [place, device] : used) {
    device.wait(nowhere);
  }
}

/// A capsule's name before and after a consumer has taken its tensor.
template <class Managed>
constexpr std::pair capsule_names = {"dltensor_versioned", "used_dltensor_versioned"};
template <>
constexpr std::pair capsule_names<DLManagedTensor> = {"dltensor", "used_dltensor"};

/// Null if the capsule holds no such tensor. Calling the deleter is then up to the caller.
template <class Managed>
Managed* take_from(nb::handle capsule) {
  const auto [fresh, used] = capsule_names<Managed>;
  if (!PyCapsule_IsValid(capsule.ptr(), fresh)) {
    return nullptr;
  }
  check(PyCapsule_SetName(capsule.ptr(), used));
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), used));
}

template <class Managed>
nb::object capsule_of(Managed* tensor) {
  const auto drop = [](PyObject* capsule) {
    if (const char* fresh = capsule_names<Managed>.first; PyCapsule_IsValid(capsule, fresh)) {
      auto* const untaken = static_cast<Managed*>(PyCapsule_GetPointer(capsule, fresh));
      untaken->deleter(untaken);
    }
  };
  return nb::steal(PyCapsule_New(tensor, capsule_names<Managed>.first, drop));
}

/// An output that Kiln has allocated, with the stream that writes it.
struct Result {
  AnyTensor tensor;
  Stream stream;
  Place place;
};

nb::object export_result(const Result& result, std::optional<i64> consumer,
                         std::optional<std::pair<u32, u32>> max_version,
                         std::optional<std::pair<int, int>> device, std::optional<bool> copy) {
  const Place wanted = device ? Place{device->first, device->second} : result.place;
  if (copy.value_or(false) || wanted != result.place) {
    throw nb::buffer_error("Kiln lends a result where it is, and makes no copy.");
  }
  // -1 asks for no order. The consumer's stream may not live as long as the tensor, so it is only
  // made to wait, and the tensor keeps the stream that wrote it.
  if (result.place != host && consumer != -1) {
    const bool is_null = result.place.kind == kDLCUDA && consumer == i64(cuda_null_stream);
    const Stream theirs = open_stream(result.place, is_null ? 0 : consumer.value_or(0));
    run_native(theirs, {.reads = {result.tensor.storage()}}, [] {}, nowhere);
  }
  return max_version && max_version->first >= dlpack::major_version
             ? capsule_of(to_dlpack(result.stream, result.tensor, nowhere))
             : capsule_of(to_legacy_dlpack(result.stream, result.tensor, nowhere));
}

}  // namespace

bool is_array(nb::handle object) {
  return facts_of(object).is_array;
}

void refuse_type(const Subject& subject, const char* wanted, nb::handle object) {
  const std::string text =
      format("{} takes {}, not {}.", subject(), wanted, nb::inst_name(object).c_str());
  throw nb::type_error(text.c_str());
}

CallSite::CallSite(std::span<PyObject* const> objects, std::optional<NativeStream> given)
    : place_(choose_place(objects)),
      native_(choose_stream(objects, place_, given)),
      stream_(open_stream(place_, native_)) {}

nb::object CallSite::ask_for_capsule(nb::handle array) const {
  std::optional<NativeStream> consumer;
  // A host's array among a GPU's takes no stream. Kiln refuses it, unless it is pinned.
  if (place_ != host && place_of(array).kind != kDLCPU) {
    consumer = native_ == 0 && place_.kind == kDLCUDA ? cuda_null_stream : native_;
  }
  // Made once, since every array of every launch comes here.
  static const nb::handle method = PyUnicode_InternFromString("__dlpack__");
  static const nb::handle keywords = interned({"stream", "max_version", "copy"});
  static const nb::handle version =
      nb::make_tuple(dlpack::major_version, dlpack::minor_version).release();
  const nb::object stream = nb::cast(consumer);
  const std::array values = {array.ptr(), stream.ptr(), version.ptr(), Py_False};
  if (PyObject* capsule =
          PyObject_VectorcallMethod(method.ptr(), values.data(), 1, keywords.ptr())) {
    return nb::steal(capsule);
  }
  // TypeError is the protocol's way to tell a producer from before DLPack 1.0.
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) {
    throw nb::python_error();
  }
  PyErr_Clear();
  return array.attr(method)("stream"_a = stream);
}

AnyTensor CallSite::take_over(nb::handle array, bool is_written) const {
  DLManagedTensorVersioned* managed = nullptr;
  const ExchangeApi* api = facts_of(array).exchange;
  if (api && (place_ == host || current_stream(array, place_) == native_)) {
    check(api->to_managed(array.ptr(), &managed));
  } else {
    const nb::object capsule = ask_for_capsule(array);
    if (auto* const legacy = take_from<DLManagedTensor>(capsule)) {
      return from_dlpack(stream_, legacy, nowhere);
    }
    managed = take_from<DLManagedTensorVersioned>(capsule);
  }
  const bool is_read_only = managed != nullptr && managed->version.major == dlpack::major_version &&
                            (managed->flags & dlpack::read_only_flag) != 0;
  AnyTensor tensor = from_dlpack(stream_, managed, nowhere);
  if (is_written && is_read_only) {
    throw UsageError("it is written, and the array is read-only.");
  }
  return tensor;
}

AnyTensor CallSite::borrow(nb::handle array, bool is_written, const Subject& subject) const {
  if (!is_array(array)) {
    refuse_type(subject, "an array with DLPack", array);
  }
  try {
    return take_over(array, is_written);
  } catch (const UsageError& error) {
    throw UsageError(format("{}: {}", subject(), error.what()));
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) {
      throw;
    }
    const nb::str cause(error.value());
    nb::raise_from(error, PyExc_TypeError, "%s cannot be shared: %U", subject().c_str(),
                   cause.ptr());
  }
}

nb::object CallSite::lend(const AnyTensor& tensor) const {
  return nb::cast(Result{tensor, stream_, place_});
}

void CallSite::run(const std::function<void()>& queue_work) const {
  const nb::gil_scoped_release released;
  std::exception_ptr refusal;
  try {
    queue_work();
  } catch (const std::exception&) {
    refusal = std::current_exception();
  }
  // Also after a refusal: a routine may have queued its first kernels by then.
  if (place_ == host) {
    stream_.wait(nowhere);
  }
  if (refusal) {
    std::rethrow_exception(refusal);
  }
}

void bind_arrays(nb::module_& module) {
  nb::class_<Result>(module, "Result", "An output in Kiln's memory, for a `from_dlpack`.")
      .def("__dlpack__", export_result, nb::kw_only(), "stream"_a = nb::none(),
           "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__",
           [](const Result& result) { return std::pair(result.place.kind, result.place.index); });
  module.def("wait", wait_for_gpus, "Waits for Kiln's work on every GPU, and raises its fault.");
}

}  // namespace kiln::python
