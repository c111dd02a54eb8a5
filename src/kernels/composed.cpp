#include "kernels/composed.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "kernels/messages.hpp"

namespace kiln {

void detail::BoundArguments::append(const BoundArguments& more) {
  params.insert(params.end(), more.params.begin(), more.params.end());
  values.insert(values.end(), more.values.begin(), more.values.end());
  owners.insert(owners.end(), more.owners.begin(), more.owners.end());
  lists.insert(lists.end(), more.lists.begin(), more.lists.end());
}

namespace kernels {
namespace {

/// What a kernel's definition points to.
struct Closure {
  std::vector<detail::ParamInfo> params;
  std::function<void()> body;
};

/// The body of the launch that this thread is making. A cached kernel runs this, and not the body
/// of its first launch, which may have captured other values.
thread_local const std::function<void()>* launched_body = nullptr;

class LaunchedBody {
 public:
  explicit LaunchedBody(const std::function<void()>& body)
      : outer_(std::exchange(launched_body, &body)) {}
  LaunchedBody(const LaunchedBody&) = delete;
  LaunchedBody& operator=(const LaunchedBody&) = delete;
  ~LaunchedBody() { launched_body = outer_; }

 private:
  const std::function<void()>* outer_;
};

constexpr size_t most_kernels = 1024;

struct CachedKernel {
  std::shared_ptr<detail::KernelState> kernel;
  u64 last_use = 0;
};

}  // namespace

/// A full cache evicts the least recently used.
std::shared_ptr<detail::KernelState> composed_kernel(const std::string& name, std::string key,
                                                     const KernelOptions& options,
                                                     const detail::BoundArguments& arguments,
                                                     const std::function<void()>& body) {
  key.append(reinterpret_cast<const char*>(arguments.lists.data()),
             std::span(arguments.lists).size_bytes());
  static std::mutex mutex;
  static auto* const kernels = new std::unordered_map<std::string, CachedKernel>;
  static u64 uses = 0;
  const std::scoped_lock lock(mutex);
  auto found = kernels->find(key);
  if (found == kernels->end()) {
    if (kernels->size() == most_kernels) {
      kernels->erase(
          std::ranges::min_element(*kernels, {}, [](auto& each) { return each.second.last_use; }));
    }
    const auto closure = std::make_shared<Closure>(Closure{arguments.params, body});
    const auto run = [](const void* first) {
      (launched_body != nullptr ? *launched_body : static_cast<const Closure*>(first)->body)();
    };
    const CachedKernel made = {detail::define_kernel(
        {name, closure->params, options, detail::Where::current(), closure, run})};
    found = kernels->emplace(key, made).first;
  }
  found->second.last_use = ++uses;
  return found->second.kernel;
}

void launch_composed(const detail::Queue& queue, detail::KernelState& kernel, const Grid& grid,
                     const detail::BoundArguments& arguments, const std::function<void()>& body) {
  const LaunchedBody launched(body);
  detail::launch(kernel, queue, grid, arguments.values);
}

std::vector<AnyTensor> tensors_among(const detail::BoundArguments& arguments, bool only_written) {
  std::vector<AnyTensor> all;
  for (size_t i = 0; i < arguments.values.size(); ++i) {
    const detail::Argument& value = arguments.values[i];
    if (value.buffer != nullptr &&
        (!only_written || arguments.params[i].access != detail::Access::in)) {
      all.push_back(value.tensor != nullptr ? *value.tensor
                                            : AnyTensor(*value.buffer, {value.buffer->size()}));
    }
  }
  return all;
}

void require_plain_inputs(std::string_view function, const detail::BoundArguments& arguments,
                          detail::Where where) {
  for (const detail::ParamInfo& param : arguments.params) {
    if (param.is_memory() && param.access != detail::Access::in) {
      fail(format("{} only reads its parameters. Make each an In or a TensorIn", function), where);
    }
    if (param.type.marker >= 0 || param.type.width < 0) {
      fail(format("{} takes no Any and no Lines. Name the type of each parameter", function),
           where);
    }
  }
}

}  // namespace kernels
}  // namespace kiln
