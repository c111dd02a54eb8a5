#pragma once

#include <functional>
#include <mutex>
#include <vector>

#include "runtime/drivers/cuda/api.hpp"

namespace kiln::detail::cuda {

/// A GPU's primary context, which the CUDA runtime and its libraries use too. It is never released.
class Context {
 public:
  Context(const Api& api, Ordinal device, std::string name);

  /// Throws DeviceError if the call failed. `subject` says what it was for.
  void check(Outcome outcome, std::string_view subject = {}) const {
    if (outcome.failed()) {
      fail(outcome, subject);
    }
  }
  [[noreturn]] void fail(Outcome outcome, std::string_view subject,
                         std::string_view details = {}) const;

  /// Leaves a handle to `collect_garbage`. A destructor may run after `main`, when the driver may
  /// no longer be called.
  template <class Handle>
  void discard(const Function<Handle>& destroy, Handle handle) {
    const std::scoped_lock lock(mutex_);
    garbage_.emplace_back([&destroy, handle] { destroy(handle); });
  }
  /// The context must be current.
  void collect_garbage();

  void before_fork() { mutex_.lock(); }
  void after_fork(bool in_child);

  const Api& api() const { return api_; }

 private:
  friend class Current;

  const Api& api_;
  std::string name_;
  ContextHandle handle_ = nullptr;
  bool forked_ = false;
  std::mutex mutex_;
  std::vector<std::function<void()>> garbage_;
};

/// Makes a context current on this thread while it lives, and then restores the caller's.
class Current {
 public:
  explicit Current(const Context& context);
  Current(const Current&) = delete;
  Current& operator=(const Current&) = delete;
  ~Current();

  const Api* operator->() const { return &api_; }

 private:
  const Api& api_;
};

/// A handle that is discarded with its holder.
template <class Handle>
class Owned {
 public:
  Owned(Context& context, const Function<Handle>& destroy) : context_(context), destroy_(destroy) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle_ != nullptr) {
      context_.discard(destroy_, handle_);
    }
  }

  Handle get() const { return handle_; }
  /// For the call that creates it.
  Handle* out() { return &handle_; }

 private:
  Context& context_;
  const Function<Handle>& destroy_;
  Handle handle_ = nullptr;
};

}  // namespace kiln::detail::cuda
