#pragma once

#include <functional>
#include <kiln/kiln.hpp>
#include <span>
#include <stdexcept>
#include <type_traits>

namespace bench {

/// Whether a product and a sum may be fused. The peers do that by default, and Kiln does not.
enum class Contraction : bool { off, on };

/// A kernel with checks and without, behind one signature.
///
/// `Uploaded::for_parameter(std::type_identity<Param>)` gives what a launch passes for a parameter.
template <class Uploaded, Contraction Fusing>
struct KernelPort {
  using Launch =
      std::function<void(const kiln::Device&, const kiln::Grid&, std::span<const Uploaded>)>;

  /// An entry of a map by name.
  template <class Body>
  static std::pair<std::string, KernelPort> of(const std::string& name, Body body) {
    constexpr bool contract = Fusing == Contraction::on;
    return {name,
            {launcher(kiln::kernel(name, body, {.contract = contract})),
             launcher(kiln::kernel(name + "_unchecked", body,
                                   {.checked = false, .contract = contract}))}};
  }

  Launch checked;
  Launch unchecked;

 private:
  template <class... Params>
  static Launch launcher(const kiln::Kernel<Params...>& kernel) {
    return [kernel](const kiln::Device& device, const kiln::Grid& grid,
                    std::span<const Uploaded> arguments) {
      if (arguments.size() != sizeof...(Params)) {
        throw std::logic_error("a case and its kernel differ in their numbers of arguments.");
      }
      [&]<std::size_t... Positions>(std::index_sequence<Positions...>) {
        kernel.launch(device, grid,
                      arguments[Positions].for_parameter(std::type_identity<Params>())...);
      }(std::index_sequence_for<Params...>());
    };
  }
};

}  // namespace bench
