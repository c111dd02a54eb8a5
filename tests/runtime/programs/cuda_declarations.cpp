// Our declarations of the Driver API against the toolkit's.

#if __has_include(<cuda.h>)

#include <cuda.h>

#include <array>
#include <cstdio>
#include <string_view>

#include "runtime/drivers/cuda/api.hpp"

namespace {

/// What the ABI sees of a type. Our handles and enumerations are types of our own.
template <class T>
constexpr unsigned shape() {
  if constexpr (std::is_void_v<T> || std::is_class_v<T> || std::is_function_v<T>) {
    return 1;
  } else if constexpr (std::is_pointer_v<T>) {
    return 100 * shape<std::remove_pointer_t<T>>() + (std::is_const_v<std::remove_pointer_t<T>>);
  } else {
    return 2 * sizeof(T) + std::is_floating_point_v<T>;
  }
}

template <class Result, class... Parameters>
std::string signature(Result (*)(Parameters...)) {
  return (std::to_string(shape<Result>()) + ... + (" " + std::to_string(shape<Parameters>())));
}

}  // namespace

#define SPELLING(name) #name

int main() {
  int checked = 0;
  int wrong = 0;
  const auto check = [&](bool holds, const char* name, const char* problem) {
    ++checked;
    if (!holds) {
      std::printf("%s: %s\n", name, problem);
      ++wrong;
    }
  };
  const kiln::detail::cuda::CudaApi api;
  // Its second version has the same parameters, and needs a driver for CUDA 12.8.
  const std::string_view kept_old = "cuEventElapsedTime";

#define CHECK_CONSTANT(name, official, value) \
  check(kiln::detail::cuda::name == int(official), #official, "another value");
  KILN_VENDOR_CONSTANTS(CHECK_CONSTANT)
  KILN_CUDA_CONSTANTS(CHECK_CONSTANT)

// The header's macros turn an outdated name into the current one.
#define CHECK_FUNCTION(name, official, ...)                                                    \
  check(signature(api.name.address) == signature(decltype(&(official)){}), #official,          \
        "other parameters");                                                                   \
  check(#official == kept_old || #official == std::string_view(SPELLING(official)), #official, \
        "not the header's version");
  KILN_VENDOR_FUNCTIONS(CHECK_FUNCTION)
  KILN_CUDA_FUNCTIONS(CHECK_FUNCTION)

  std::printf("%d of %d checks against cuda.h %d failed.\n", wrong, checked, CUDA_VERSION);
  return wrong == 0 ? 0 : 1;
}

#else

#include <cstdio>

int main() {
  std::puts("SKIPPED: the CUDA declarations: cuda.h is not installed");
  return 77;
}

#endif
