#pragma once

#include "arguments/array.hpp"
#include "sources/source.hpp"

namespace kiln::cli {

/// Whether it is an Out or an InOut.
bool is_written(const detail::ParamInfo& param);

/// A launch of a kernel as the command line spells it: its grid, and its arguments on the device.
/// It points into `kernel` and `options`. Arguments count from 0.
class KernelCall {
 public:
  KernelCall(const Source& source, detail::KernelState& kernel, const KernelChoice& choice,
             const RunOptions& options, const Device& device);
  ~KernelCall();

  /// Queues it on the default stream. It may be repeated.
  void launch() const;

  /// The argument must be a buffer or a tensor.
  const AnyBuffer& buffer(size_t index) const;
  /// Downloads a buffer. Call it once for each, since it moves the array out.
  Array read_back(size_t index);

 private:
  class Arguments;

  detail::KernelState& kernel_;
  Device device_;
  std::unique_ptr<Arguments> arguments_;
  std::optional<Grid> grid_;
};

}  // namespace kiln::cli
