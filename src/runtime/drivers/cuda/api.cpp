#include "runtime/drivers/cuda/api.hpp"

#include <dlfcn.h>

#include "core/format.hpp"
#include "kiln/core/error.hpp"

namespace kiln::detail::cuda {
namespace {

template <class... Parameters>
void resolve(void* library, Function<Parameters...>& function) {
  function.address = reinterpret_cast<Result (*)(Parameters...)>(dlsym(library, function.symbol));
  if (function.address == nullptr) {
    throw DeviceError(format("the NVIDIA driver lacks {}. Update it", function.symbol));
  }
}

Api open_driver() {
  // Not libcuda.so, which may be absent, or the toolkit's stub. It is never closed.
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    throw DeviceError(format("no NVIDIA driver ({})", dlerror()));
  }
  Api api;
#define KILN_RESOLVE(name, ...) resolve(library, api.name);
  KILN_CUDA_FUNCTIONS(KILN_RESOLVE)
#undef KILN_RESOLVE
  if (const Outcome outcome = api.init(0); outcome.failed()) {
    throw DeviceError(describe(api, outcome));
  }
  return api;
}

}  // namespace

const Api& load_api() {
  static const Api api = open_driver();
  return api;
}

std::string describe(const Api& api, Outcome failure) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (api.error_name(failure.result, &name).failed() ||
      api.error_string(failure.result, &text).failed()) {
    return format("{} gave the error {}", failure.symbol, failure.result);
  }
  return format("{} gave {} ({})", failure.symbol, name, text);
}

}  // namespace kiln::detail::cuda
