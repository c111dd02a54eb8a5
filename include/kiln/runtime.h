/* Launches kernels that `kiln build` compiled, from C99 or any language that can call it.
 *
 * The rules are those of the C++ runtime: work is queued in order, memory lives until its work is
 * done, and any thread may use any handle. A call that fails changes none of its outputs.
 * Handles may be released in any order, and releasing a null one does nothing. */
#ifndef KILN_RUNTIME_H
#define KILN_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** How a call ended. */
typedef enum kiln_status {
  KILN_OK = 0,
  /** A mistake in the call or in a file, or a kernel's fault. */
  KILN_USAGE_ERROR = 1,
  /** A device is missing, is out of memory, or has failed. */
  KILN_DEVICE_ERROR = 2,
  /** Anything else, such as the host's memory running out. */
  KILN_OTHER_ERROR = 3
} kiln_status;

/** Why this thread's latest failed call failed. The text holds until its next failure. */
const char* kiln_last_error(void);

/** A number type. */
typedef enum kiln_scalar {
  /* clang-format off */
  KILN_BOOL, KILN_I8, KILN_I16, KILN_I32, KILN_I64, KILN_U8, KILN_U16, KILN_U32, KILN_U64,
  KILN_F32, KILN_F64, KILN_F16, KILN_BF16, KILN_TF32, KILN_FLEX32,
  KILN_E4M3, KILN_E5M2, KILN_E2M3, KILN_E3M2, KILN_E2M1, KILN_UE8M0, KILN_E2M1X2
  /* clang-format on */
} kiln_scalar;

/** What a buffer holds, such as `{KILN_F32, 1, 0}`. */
typedef struct kiln_element {
  /** For a struct: KILN_U8 or KILN_U16 if it is aligned to 1 or 2 bytes, and else KILN_U32. */
  kiln_scalar scalar;
  /** 1, or the lanes of a line: 2, 4, 8 or 16. */
  uint32_t width;
  /** 0, or the size of a struct. */
  uint32_t struct_bytes;
} kiln_element;

/** A queue of work on a device. */
typedef struct kiln_stream kiln_stream;

/** Makes a new stream on a device such as "cpu" or "cuda:1", or with null on the default one. */
kiln_status kiln_stream_create(const char* device, kiln_stream** stream);
/** Makes a stream that queues on the caller's `cudaStream_t` or `hipStream_t`, which may be null.
 *  That must live until this stream, and each DLPack tensor that it gave, is released. */
kiln_status kiln_stream_wrap(const char* device, void* native, kiln_stream** stream);
/** Waits for the work queued so far. Fails, once, if a kernel in it faulted. */
kiln_status kiln_stream_wait(kiln_stream* stream);
/** Does not wait. The stream's work goes on. */
void kiln_stream_release(kiln_stream* stream);

/** A run of elements in a device's memory. Any stream of that device may use it. */
typedef struct kiln_buffer kiln_buffer;

/** Makes a buffer of `size` elements, whose contents are unspecified. */
kiln_status kiln_buffer_create(kiln_stream* stream, kiln_element element, int64_t size,
                               kiln_buffer** buffer);
/** Makes a buffer on the caller's memory, with no copy: the host's on "cpu", and what the GPU
 *  reaches on "cuda" and "hip". Releasing its last handle waits for the work on it, so the memory
 *  is the caller's again after that. */
kiln_status kiln_buffer_wrap(kiln_stream* stream, kiln_element element, void* address, int64_t size,
                             kiln_buffer** buffer);
/** The same, read-only: a call that would write it fails. */
kiln_status kiln_buffer_wrap_const(kiln_stream* stream, kiln_element element, const void* address,
                                   int64_t size, kiln_buffer** buffer);
/** Makes a handle to `count` elements of `whole`, from `offset` on. */
kiln_status kiln_buffer_slice(const kiln_buffer* whole, int64_t offset, int64_t count,
                              kiln_buffer** buffer);
/** Queues a write of the whole buffer, which must have `bytes`. `from` is free again on return. */
kiln_status kiln_buffer_write(kiln_stream* stream, const kiln_buffer* buffer, const void* from,
                              size_t bytes);
/** Waits, and copies out the whole buffer, which must have `bytes`. Fails after a fault. */
kiln_status kiln_buffer_read(kiln_stream* stream, const kiln_buffer* buffer, void* to,
                             size_t bytes);
/** Does not wait, unless the buffer wraps a pointer. Queued work and slices keep the memory. */
void kiln_buffer_release(kiln_buffer* buffer);

/** The kernels of a file that `kiln build` wrote. Trust one as you would a shared library. */
typedef struct kiln_module kiln_module;

/** Fails if the file cannot be read, is damaged, or is from a newer Kiln. */
kiln_status kiln_module_load(const char* path, kiln_module** module);
/** The same from a file's contents, which are free again on return. */
kiln_status kiln_module_from_bytes(const void* contents, size_t bytes, kiln_module** module);
/** Does not wait. Queued launches keep their code. */
void kiln_module_release(kiln_module* module);

/** How many cubes a launch runs and how many units each has, on three axes. An unused one is 1.
 *  For a kernel of blocks, all three `units` are 0. */
typedef struct kiln_grid {
  /** The cubes on x, y and z. */
  int64_t cubes[3];
  /** The units of a cube, on x, y and z. */
  int64_t units[3];
} kiln_grid;

/** A strided view of a buffer. Extents, strides and the offset count elements. */
typedef struct kiln_tensor {
  /** The buffer that it views. */
  const kiln_buffer* buffer;
  /** The length of `shape` and of `strides`: 0 to 8. */
  size_t rank;
  /** The extent of each axis. */
  const int64_t* shape;
  /** Null for a dense tensor, whose last axis is the fastest and whose offset is 0. */
  const int64_t* strides;
  /** Where element (0, 0, ...) lies in the buffer. */
  int64_t offset;
} kiln_tensor;

/* As <dlpack/dlpack.h> defines them. Only code that looks inside one needs that header. */
struct DLManagedTensor;
struct DLManagedTensorVersioned;

/** Makes a view of a DLPack tensor of the stream's device, whose producer has made it ready on that
 *  stream. The view's `buffer` spans its elements, and lives as long as the view.
 *
 *  Kiln calls the deleter once the view is released and the work on it is done. It also does so if
 *  this fails, unless `stream` or `tensor` is null. */
kiln_status kiln_tensor_from_dlpack(kiln_stream* stream, struct DLManagedTensorVersioned* managed,
                                    const kiln_tensor** tensor);
/** The same for the form from before DLPack 1.0. */
kiln_status kiln_tensor_from_legacy_dlpack(kiln_stream* stream, struct DLManagedTensor* managed,
                                           const kiln_tensor** tensor);
/** Releases a view that one of those two made. Does not wait. */
void kiln_tensor_release(const kiln_tensor* tensor);
/** Gives a DLPack view that is ready for a consumer on that stream; on "cpu" this waits. It keeps
 *  the memory until its deleter is called. */
kiln_status kiln_tensor_to_dlpack(kiln_stream* stream, const kiln_tensor* tensor,
                                  struct DLManagedTensorVersioned** managed);

/** An argument of a launch. Exactly one of its three pointers is set. */
typedef struct kiln_argument {
  /** The type of `*number`, which is converted to the parameter's if it fits. */
  kiln_scalar type;
  /** For a `Val` or a `Const`. */
  const void* number;
  /** For an `In`, an `Out` or an `InOut`. */
  const kiln_buffer* buffer;
  /** For a `TensorIn`, a `TensorOut` or a `TensorInOut`. */
  const kiln_tensor* tensor;
} kiln_argument;

/** Queues the kernel of that name, with one argument for each of its parameters.
 *  Fails, with the reason, if no stored variant suits the device and the arguments. */
kiln_status kiln_launch(kiln_stream* stream, const kiln_module* module, const char* kernel,
                        const kiln_grid* grid, const kiln_argument* arguments, size_t count);

#ifdef __cplusplus
}
#endif

#endif
