#pragma once

// Lets the tuner choose a kernel's block sizes and hints. See docs/tuning.md.

#include "kiln/frontend/kernel.hpp"
#include "kiln/frontend/tensor.hpp"
#include "kiln/runtime/tuning.hpp"

namespace kiln {

/// One choice for a TunedKernel. A cube takes `m` of the work's first axis and `n` of its second.
/// `k` is for the kernel alone, such as the step of its loop.
struct BlockSizes {
  friend bool operator==(const BlockSizes&, const BlockSizes&) = default;

  /// A block's side on the work's first axis.
  Index m = 1;
  /// Its side on the second axis.
  Index n = 1;
  /// A third size, for the kernel to use as it likes.
  Index k = 1;
  /// The hints to launch with.
  BlockHints hints = {};
};

}  // namespace kiln

/// For Kiln's own templates: it lets BlockSizes be a Const.
template <>
struct std::hash<kiln::BlockSizes> {
  std::size_t operator()(const kiln::BlockSizes& sizes) const {
    return std::size_t(sizes.m) << 40 ^ std::size_t(sizes.n) << 20 ^ std::size_t(sizes.k);
  }
};

namespace kiln {
namespace detail {

Tuner tuner_for_blocks(const KernelState& kernel, std::span<const BlockSizes> choices, Where where);

/// `arguments` has room for the kernel's last, the sizes.
void launch_tuned(KernelState& kernel, const Tuner& tuner, std::span<const BlockSizes> choices,
                  const Queue& queue, Extent work, std::span<const Argument> arguments);

template <class Indices, class... Params>
class TunedLaunch;

template <std::size_t... I, class... Params>
class TunedLaunch<std::index_sequence<I...>, Params...> {
  template <std::size_t Position>
  using Param = std::tuple_element_t<Position, std::tuple<Params...>>;
  static_assert(std::same_as<Param<sizeof...(I)>, Const<BlockSizes>>,
                "kiln: the last parameter of a tuned kernel is a Const<BlockSizes>.");

 public:
  TunedLaunch(Kernel<Params...> kernel, std::vector<BlockSizes> choices, Where where)
      : kernel_(std::move(kernel)),
        choices_(std::move(choices)),
        tuner_(tuner_for_blocks(kernel_.state(), choices_, where)) {}

  /// Launches on `Grid::blocks(work, {m, n}, hints)`, and passes the sizes as the last argument.
  void launch(const Queue& queue, Extent work, const Taken<Param<I>>&... arguments) const {
    launch_tuned(kernel_.state(), tuner_, choices_, queue, work,
                 Flattened<Params...>(arguments..., choices_.front()).arguments);
  }

 private:
  Kernel<Params...> kernel_;
  std::vector<BlockSizes> choices_;
  Tuner tuner_;
};

}  // namespace detail

/// A kernel of blocks with several sizes to choose from. The first is the default.
/// While a Tuning is on, the others are timed too, and the best is kept.
template <class... Params>
class TunedKernel
    : public detail::TunedLaunch<std::make_index_sequence<sizeof...(Params) - 1>, Params...> {
 public:
  /// The kernel's last parameter is a `Const<BlockSizes>`.
  TunedKernel(Kernel<Params...> kernel, std::vector<BlockSizes> choices,
              detail::Where where = detail::Where::current())
      : TunedKernel::TunedLaunch(std::move(kernel), std::move(choices), where) {}
};

}  // namespace kiln
