// Modules, functions and launches.

#include <cstdio>
#include <span>

#include "driver/operations.hpp"
#include "driver/streams.hpp"

using namespace emulator;

namespace {

void* option_value(std::span<int> options, void** values, int option) {
  const auto found = std::ranges::find(options, option);
  return found == options.end() ? nullptr : values[found - options.begin()];
}

/// The option after a log's buffer is its capacity on entry, and the bytes filled on return.
void write_log(std::span<int> options, void** values, int buffer_option, const std::string& text) {
  auto* buffer = static_cast<char*>(option_value(options, values, buffer_option));
  const auto capacity = static_cast<unsigned>(
      reinterpret_cast<std::uintptr_t>(option_value(options, values, buffer_option + 1)));
  if (buffer != nullptr && capacity > 0) {
    std::snprintf(buffer, capacity, "%s", text.c_str());
    const auto size = std::ranges::find(options, buffer_option + 1) - options.begin();
    values[size] = reinterpret_cast<void*>(std::strlen(buffer));
  }
}

CUmodule load(Driver& driver, const void* image) {
  const auto module = driver.make<Module>();
  const std::string_view text = &required(static_cast<const char*>(image));
  if (text.starts_with("\177ELF") || text.starts_with("\x50\xed\x55\xba")) {
    fail(CUDA_ERROR_NO_BINARY_FOR_GPU, {"the emulator runs PTX text, not machine code"});
  }
  module->program = std::make_shared<Program>(std::string(text), driver.architecture, driver.memory,
                                              module->context->id, driver.random);
  const auto handle = driver.publish<CUmodule>(module);
  for (const Kernel& kernel : module->program->kernels) {
    const auto function = driver.make<Function>();
    function->module = handle;
    function->program = module->program;
    function->kernel = &kernel;
    function->max_dynamic_shared_bytes = default_shared_bytes - kernel.shared.packed_bytes;
    module->functions.push_back(driver.publish<CUfunction>(function));
  }
  return handle;
}

std::uint64_t most_threads(const Kernel& kernel) {
  const auto& bound = kernel.required_block ? kernel.required_block : kernel.largest_block;
  return std::min<std::uint64_t>(bound ? volume(*bound) : max_block_threads, max_block_threads);
}

void check_shape(const Function& function, const Launch& launch) {
  const Kernel& kernel = *function.kernel;
  const auto refuse = [&](Message why) {
    fail(CUDA_ERROR_INVALID_VALUE, {"kernel '", kernel.name, "': ", join(why)});
  };
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (launch.grid[axis] == 0 || launch.grid[axis] > max_grid[axis]) {
      refuse({"a grid of ", describe(launch.grid), " is empty or too large"});
    }
    if (launch.block[axis] == 0 || launch.block[axis] > max_block[axis]) {
      refuse({"a block of ", describe(launch.block), " is empty or too large"});
    }
  }
  if (kernel.required_block && launch.block != *kernel.required_block) {
    refuse({"a block of ", describe(launch.block), " breaks .reqntid ",
            describe(*kernel.required_block)});
  }
  if (volume(launch.block) > most_threads(kernel)) {
    refuse({"a block of ", describe(launch.block), " has more than the ", most_threads(kernel),
            " threads of ", kernel.largest_block ? ".maxntid" : "the device"});
  }
  if (launch.dynamic_shared_bytes > function.max_dynamic_shared_bytes) {
    refuse({launch.dynamic_shared_bytes,
            " bytes of dynamic shared memory exceed the function's limit of ",
            function.max_dynamic_shared_bytes});
  }
}

std::vector<std::byte> unpack_extra(void** extra, std::size_t needed) {
  const std::byte* buffer = nullptr;
  const std::size_t* size = nullptr;
  for (; extra[0] != nullptr; extra += 2) {
    const auto key = reinterpret_cast<std::uintptr_t>(extra[0]);
    if (key == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = static_cast<const std::byte*>(extra[1]);
    } else {
      check_argument(key == CU_LAUNCH_PARAM_BUFFER_SIZE, "unknown key in 'extra'");
      size = static_cast<const std::size_t*>(extra[1]);
    }
  }
  if (required(size) != needed) {
    fail(CUDA_ERROR_INVALID_VALUE,
         {"the kernel takes ", needed, " bytes of parameters, not ", *size});
  }
  check_argument(buffer != nullptr || needed == 0, "'extra' has no buffer");
  return {buffer, buffer + needed};
}

std::vector<std::byte> pack_params(const Segment& layout, void** params, void** extra) {
  if (extra != nullptr) {
    check_argument(params == nullptr, "both 'kernelParams' and 'extra' are given");
    return unpack_extra(extra, layout.packed_bytes);
  }
  std::vector<std::byte> bytes(layout.packed_bytes);
  for (std::size_t i = 0; i < layout.regions.size(); ++i) {
    check_argument(params != nullptr && params[i] != nullptr, "a parameter is missing");
    std::memcpy(bytes.data() + layout.regions[i].begin, params[i], layout.regions[i].size);
  }
  return bytes;
}

}  // namespace

Operation emulator::kernel_operation(Driver& driver, const KernelNodeParams& params) {
  const auto function = driver.get<Function>(params.function);
  const auto launch = std::make_shared<Launch>(
      Launch{function->program,
             function->kernel,
             {params.grid_x, params.grid_y, params.grid_z},
             {params.block_x, params.block_y, params.block_z},
             params.shared_bytes,
             pack_params(function->kernel->params, params.params, params.extra)});
  check_shape(*function, *launch);
  const Owner owner = function->context->id;
  return {.work = [&driver, launch,
                   owner] { run_kernel(*launch, driver.memory, owner, driver.random); },
          .module = function->module};
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return serve(__func__, [&](Driver& driver) { required(module) = load(driver, image); });
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, int* options,
                            void** values) {
  return serve(__func__, [&](Driver& driver) {
    check_argument(count == 0 || (options != nullptr && values != nullptr), "the options are null");
    const std::span<int> given(options, count);
    for (const int option : given) {
      check_argument(option >= 0 && option < CU_JIT_NUM_OPTIONS, "unknown JIT option");
    }
    write_log(given, values, CU_JIT_INFO_LOG_BUFFER, "");
    try {
      required(module) = load(driver, image);
    } catch (const Failure& failure) {
      write_log(given, values, CU_JIT_ERROR_LOG_BUFFER, failure.text);
      throw;
    }
    write_log(given, values, CU_JIT_ERROR_LOG_BUFFER, "");
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return serve(__func__, [&](Driver& driver) {
    const auto doomed = driver.get<Module>(module);
    for (CUfunction function : doomed->functions) {
      driver.objects.erase(function);
    }
    driver.objects.erase(module);
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return serve(__func__, [&](Driver& driver) {
    const auto owner = driver.get<Module>(module);
    const auto& kernels = owner->program->kernels;
    const auto found = std::ranges::find(kernels, std::string_view(&required(name)), &Kernel::name);
    if (found == kernels.end()) {
      fail(CUDA_ERROR_NOT_FOUND, {"the module has no kernel '", name, "'"});
    }
    required(function) = owner->functions[found - kernels.begin()];
  });
}

CUresult cuFuncGetAttribute(int* value, int attribute, CUfunction function) {
  return serve(__func__, [&](Driver& driver) {
    const auto queried = driver.get<Function>(function);
    const Kernel& kernel = *queried->kernel;
    // Nothing allocates registers here. This count never limits the size of a block.
    constexpr int registers = 32;
    const int values[] = {static_cast<int>(most_threads(kernel)),
                          static_cast<int>(kernel.shared.packed_bytes),
                          static_cast<int>(queried->program->constants.packed_bytes),
                          static_cast<int>(kernel.local.packed_bytes),
                          registers,
                          queried->program->target_sm,
                          driver.architecture.sm,
                          0,
                          static_cast<int>(queried->max_dynamic_shared_bytes),
                          queried->carveout};
    check_argument(attribute >= 0 && attribute < std::ssize(values), "unknown function attribute");
    required(value) = values[attribute];
  });
}

CUresult cuFuncSetAttribute(CUfunction function, int attribute, int value) {
  return serve(__func__, [&](Driver& driver) {
    const auto changed = driver.get<Function>(function);
    if (attribute == CU_FUNC_PREFERRED_SHARED_MEMORY_CARVEOUT) {
      check_argument(value >= -1 && value <= 100, "the carveout is no percentage");
      changed->carveout = value;
      return;
    }
    check_argument(attribute == CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                   "the attribute cannot be set");
    const int room = driver.architecture.opt_in_shared_kib * 1024 -
                     static_cast<int>(changed->kernel->shared.packed_bytes);
    if (value < 0 || value > room) {
      fail(CUDA_ERROR_INVALID_VALUE,
           {"the device has room for ", room, " bytes of dynamic shared memory, not ", value});
    }
    changed->max_dynamic_shared_bytes = value;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** params, void** extra) {
  return serve(__func__, [&](Driver& driver) {
    const KernelNodeParams launch{function, grid_x,  grid_y,       grid_z, block_x,
                                  block_y,  block_z, shared_bytes, params, extra};
    submit(driver, *get_stream(driver, stream), kernel_operation(driver, launch));
  });
}
