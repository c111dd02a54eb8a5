// Contexts, and each thread's stack of them.

#include "driver/streams.hpp"

using namespace emulator;

namespace {

/// Has no destructor, so that it still works while a thread or the process exits.
struct ContextStack {
  std::array<CUcontext, 256> handles;
  std::size_t depth;

  CUcontext top() const { return depth == 0 ? nullptr : handles[depth - 1]; }
};

thread_local ContextStack stack;

std::shared_ptr<Context> find_context(const Driver& driver, CUcontext handle) {
  if (handle == nullptr) {
    fail(CUDA_ERROR_INVALID_CONTEXT, {"no context is current on this thread"});
  }
  const auto found = driver.contexts.find(handle);
  if (found == driver.contexts.end()) {
    fail(CUDA_ERROR_CONTEXT_IS_DESTROYED, {"the context is destroyed"});
  }
  return found->second;
}

void push(const Driver& driver, CUcontext handle) {
  check_argument(handle != nullptr, "the context is null");
  find_context(driver, handle);
  if (stack.depth == stack.handles.size()) {
    fail(CUDA_ERROR_OUT_OF_MEMORY, {"too many contexts were pushed and never popped"});
  }
  stack.handles[stack.depth++] = handle;
}

void create(Driver& driver, CUcontext handle, CUdevice device) {
  const auto context = std::make_shared<Context>(Context{++driver.last_owner, device});
  context->streams.emplace_back(std::make_shared<Stream>())->context = context;
  driver.contexts[handle] = context;
}

void destroy(Driver& driver, CUcontext handle) {
  const std::shared_ptr<Context> context = find_context(driver, handle);
  // First, since the lock may be given up while the work drains.
  driver.contexts.erase(handle);
  drain(driver, *context);
  for (const auto& stream : std::exchange(context->streams, {})) {
    if (const auto capture = stream->captured.capture) {
      end_capture(driver, capture);
    }
  }
  std::erase_if(driver.objects,
                [&](const auto& entry) { return entry.second->context == context; });
  driver.memory.release_all(context->id);
}

}  // namespace

std::shared_ptr<Context> Driver::current() const {
  std::shared_ptr<Context> context = find_context(*this, stack.top());
  check_health(*context);
  return context;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return serve(__func__, [&](Driver& driver) {
    Device& owner = driver.device(device);
    required(context) = owner.primary;
    if (owner.retains++ == 0) {
      create(driver, owner.primary, device);
    }
  });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return serve(__func__, [&](Driver& driver) {
    Device& owner = driver.device(device);
    if (owner.retains == 0) {
      fail(CUDA_ERROR_INVALID_CONTEXT, {"the primary context is not retained"});
    }
    if (--owner.retains == 0) {
      destroy(driver, owner.primary);
    }
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return serve(__func__, [&](Driver& driver) {
    required(active) = driver.device(device).retains > 0 ? 1 : 0;
    required(flags) = 0;
  });
}

CUresult cuCtxCreate_v2(CUcontext* context, unsigned /*flags*/, CUdevice device) {
  return serve(__func__, [&](Driver& driver) {
    driver.device(device);
    required(context) = driver.new_handle<CUcontext>();
    create(driver, *context, device);
    push(driver, *context);
  });
}

CUresult cuCtxDestroy_v2(CUcontext context) {
  return serve(__func__, [&](Driver& driver) {
    check_argument(context != nullptr, "the context is null");
    if (driver.device(find_context(driver, context)->device).primary == context) {
      fail(CUDA_ERROR_INVALID_CONTEXT, {"a primary context is released, not destroyed"});
    }
    destroy(driver, context);
    stack.depth -= stack.top() == context ? 1 : 0;
  });
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
  return serve(__func__, [&](Driver& driver) { push(driver, context); });
}

CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  return serve(__func__, [&](Driver&) {
    if (stack.depth == 0) {
      fail(CUDA_ERROR_INVALID_CONTEXT, {"no context is current on this thread"});
    }
    if (context != nullptr) {
      *context = stack.top();
    }
    --stack.depth;
  });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return serve(__func__, [&](Driver&) { required(context) = stack.top(); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return serve(__func__, [&](Driver& driver) {
    if (context != nullptr) {
      find_context(driver, context);
    }
    stack.depth -= stack.depth > 0 ? 1 : 0;
    if (context != nullptr) {
      push(driver, context);
    }
  });
}

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext context) {
  return serve(__func__, [&](Driver& driver) {
    required(device) = find_context(driver, context != nullptr ? context : stack.top())->device;
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return cuCtxGetDevice_v2(device, nullptr);
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
  return serve(__func__, [&](Driver& driver) {
    const auto awaited = find_context(driver, context != nullptr ? context : stack.top());
    for (const auto& stream : awaited->streams) {
      if (stream->captured.capture) {
        spoil_capture(*stream->captured.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                      "a stream of the context is capturing");
      }
    }
    drain(driver, *awaited);
    check_health(*awaited);
  });
}

CUresult cuCtxSynchronize() {
  return cuCtxSynchronize_v2(nullptr);
}
