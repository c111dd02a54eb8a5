#include "runtime/drivers/cuda/context.hpp"

#include "core/format.hpp"
#include "kiln/core/error.hpp"

namespace kiln::detail::cuda {

Context::Context(const Api& api, Ordinal device, std::string name)
    : api_(api), name_(std::move(name)) {
  check(api_.context_retain(&handle_, device));
}

void Context::fail(Outcome outcome, std::string_view subject, std::string_view details) const {
  throw DeviceError(format("the device '{}' failed{}{}: {}.{}{}", name_, subject.empty() ? "" : " ",
                           subject, describe(api_, outcome), details.empty() ? "" : "\n", details));
}

void Context::collect_garbage() {
  std::unique_lock lock(mutex_);
  const std::vector<std::function<void()>> garbage = std::move(garbage_);
  garbage_.clear();
  lock.unlock();
  // A failure here loses only the handle, and one that is sticky is thrown by the next call.
  for (const auto& destroy : garbage) {
    destroy();
  }
}

void Context::after_fork(bool in_child) {
  if (in_child) {
    forked_ = true;
  }
  mutex_.unlock();
}

Current::Current(const Context& context) : api_(context.api_) {
  if (context.forked_) {
    throw DeviceError(format(
        "the device '{}' was opened before fork(), so only the parent can use it.", context.name_));
  }
  context.check(api_.context_push(context.handle_));
}

Current::~Current() {
  ContextHandle popped = nullptr;
  api_.context_pop(&popped);
}

}  // namespace kiln::detail::cuda
