#pragma once

// The part of the CUDA Driver API that Kiln calls, declared here so that no toolkit is needed.
// Where cuda.h is present, a test checks both tables against it.

#include <cstddef>
#include <string>

#include "kiln/core/types.hpp"

namespace kiln::detail::cuda {

using Result = int;
using Ordinal = int;
using Address = u64;
using ContextHandle = struct OpaqueContext*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;
using GraphHandle = struct OpaqueGraph*;
using GraphExecHandle = struct OpaqueGraphExec*;

// clang-format off
#define KILN_CUDA_CONSTANTS(X) \
  X(success, CUDA_SUCCESS, 0) \
  X(error_out_of_memory, CUDA_ERROR_OUT_OF_MEMORY, 2) \
  X(error_not_ready, CUDA_ERROR_NOT_READY, 600) \
  X(attribute_max_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1) \
  X(attribute_max_grid_x, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5) \
  X(attribute_max_grid_y, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, 6) \
  X(attribute_max_grid_z, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 7) \
  X(attribute_multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
  X(attribute_major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(attribute_minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
  X(attribute_max_shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(function_dynamic_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(jit_error_log, CU_JIT_ERROR_LOG_BUFFER, 5) \
  X(jit_error_log_bytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6) \
  X(host_memory_mapped, CU_MEMHOSTALLOC_DEVICEMAP, 2) \
  X(stream_non_blocking, CU_STREAM_NON_BLOCKING, 1) \
  X(event_timed, CU_EVENT_DEFAULT, 0) \
  X(event_untimed, CU_EVENT_DISABLE_TIMING, 2) \
  X(capture_relaxed, CU_STREAM_CAPTURE_MODE_RELAXED, 2)

// Each symbol is spelled with its version: a bare name can be an older ABI, and the newest version
// can be missing from a driver that is otherwise new enough.
#define KILN_CUDA_FUNCTIONS(X) \
  X(init, cuInit, unsigned) \
  X(error_name, cuGetErrorName, Result, const char**) \
  X(error_string, cuGetErrorString, Result, const char**) \
  X(device_count, cuDeviceGetCount, int*) \
  X(device_get, cuDeviceGet, Ordinal*, int) \
  X(device_name, cuDeviceGetName, char*, int, Ordinal) \
  X(device_attribute, cuDeviceGetAttribute, int*, int, Ordinal) \
  X(device_memory, cuDeviceTotalMem_v2, size_t*, Ordinal) \
  X(context_retain, cuDevicePrimaryCtxRetain, ContextHandle*, Ordinal) \
  X(context_push, cuCtxPushCurrent_v2, ContextHandle) \
  X(context_pop, cuCtxPopCurrent_v2, ContextHandle*) \
  X(module_load, cuModuleLoadDataEx, ModuleHandle*, const void*, unsigned, int*, void**) \
  X(module_unload, cuModuleUnload, ModuleHandle) \
  X(module_function, cuModuleGetFunction, FunctionHandle*, ModuleHandle, const char*) \
  X(function_set, cuFuncSetAttribute, FunctionHandle, int, int) \
  X(launch, cuLaunchKernel, FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, unsigned, StreamHandle, void**, void**) \
  X(launch_on_host, cuLaunchHostFunc, StreamHandle, void (*)(void*), void*) \
  X(allocate, cuMemAlloc_v2, Address*, size_t) \
  X(release, cuMemFree_v2, Address) \
  X(host_allocate, cuMemHostAlloc, void**, size_t, unsigned) \
  X(host_address, cuMemHostGetDevicePointer_v2, Address*, void*, unsigned) \
  X(host_release, cuMemFreeHost, void*) \
  X(upload, cuMemcpyHtoDAsync_v2, Address, const void*, size_t, StreamHandle) \
  X(download, cuMemcpyDtoHAsync_v2, void*, Address, size_t, StreamHandle) \
  X(copy, cuMemcpyDtoDAsync_v2, Address, Address, size_t, StreamHandle) \
  X(fill_8, cuMemsetD8Async, Address, u8, size_t, StreamHandle) \
  X(fill_16, cuMemsetD16Async, Address, u16, size_t, StreamHandle) \
  X(fill_32, cuMemsetD32Async, Address, u32, size_t, StreamHandle) \
  X(stream_create, cuStreamCreate, StreamHandle*, unsigned) \
  X(stream_destroy, cuStreamDestroy_v2, StreamHandle) \
  X(stream_wait_for, cuStreamWaitEvent, StreamHandle, EventHandle, unsigned) \
  X(event_create, cuEventCreate, EventHandle*, unsigned) \
  X(event_destroy, cuEventDestroy_v2, EventHandle) \
  X(event_record, cuEventRecord, EventHandle, StreamHandle) \
  X(event_query, cuEventQuery, EventHandle) \
  X(event_wait, cuEventSynchronize, EventHandle) \
  X(event_elapsed, cuEventElapsedTime, float*, EventHandle, EventHandle) \
  X(capture_begin, cuStreamBeginCapture_v2, StreamHandle, int) \
  X(capture_end, cuStreamEndCapture, StreamHandle, GraphHandle*) \
  X(graph_destroy, cuGraphDestroy, GraphHandle) \
  X(graph_instantiate, cuGraphInstantiateWithFlags, GraphExecHandle*, GraphHandle, \
    unsigned long long) \
  X(graph_launch, cuGraphLaunch, GraphExecHandle, StreamHandle) \
  X(graph_exec_destroy, cuGraphExecDestroy, GraphExecHandle)
// clang-format on

#define KILN_CONSTANT(name, official, value) inline constexpr int name = value;
KILN_CUDA_CONSTANTS(KILN_CONSTANT)
#undef KILN_CONSTANT

/// What a call returned, with its symbol for a message.
struct Outcome {
  bool failed() const { return result != success; }

  Result result;
  const char* symbol;
};

template <class... Parameters>
struct Function {
  Outcome operator()(Parameters... arguments) const { return {address(arguments...), symbol}; }

  const char* symbol;
  Result (*address)(Parameters...) = nullptr;
};

struct Api {
#define KILN_FUNCTION(name, symbol, ...) Function<__VA_ARGS__> name{#symbol};
  KILN_CUDA_FUNCTIONS(KILN_FUNCTION)
#undef KILN_FUNCTION
};

/// The driver, loaded and initialised. Throws DeviceError with the reason if it cannot be.
const Api& load_api();

/// Such as "cuInit gave CUDA_ERROR_NO_DEVICE (no device was found)".
std::string describe(const Api& api, Outcome failure);

}  // namespace kiln::detail::cuda
