#pragma once

// What the strided kernels share: access to tensors of any type and rank, and the layout of a
// team's units along a row.

#include <optional>

#include "kiln/kernels/device_function.hpp"
#include "kiln/kernels/tile.hpp"
#include "kiln/kiln.hpp"

namespace kiln {
template <class T>
class Block;
}  // namespace kiln

namespace kiln::kernels {

/// The type that a kernel computes in. The kernel sets it with a `Choice`, or by a parameter.
using Working = Any<4>;
using Number = Val<Working>;
using Numbers = std::vector<Number>;

/// The kernel of a body that captures nothing. It is never destroyed, so that a static destructor
/// can use it. It has no bounds checks, since the host code proves each access. The body runs again
/// at each launch only if it calls the caller's lambda.
template <class Body>
const auto& library_kernel(std::string_view name, Body body, bool calls_lambda = false,
                           detail::Where where = detail::Where::current()) {
  static const auto* const both =
      new std::array{kernel(name, body, {.checked = false, .reads_host_state = false}, where),
                     kernel(name, body, {.checked = false}, where)};
  return (*both)[calls_lambda];
}

/// A reference to the caller's lambda in a kernel's configuration, valid only during that launch.
/// Two lambdas of one type compare equal: the kernel tells them apart by what they record.
class LambdaRef {
 public:
  friend bool operator==(const LambdaRef& a, const LambdaRef& b) {
    return a.identity_ == b.identity_;
  }

  LambdaRef() = default;
  explicit LambdaRef(const detail::DeviceFunction& function)
      : function_(&function), identity_(function.identity) {}

  explicit operator bool() const { return identity_ != nullptr; }
  size_t hash() const { return reinterpret_cast<size_t>(identity_); }
  detail::TypedHandle operator()(std::span<const detail::Handle> arguments) const {
    return function_->record(arguments);
  }

 private:
  const detail::DeviceFunction* function_ = nullptr;
  const void* identity_ = nullptr;
};

/// The host's choices for a kernel, which it passes as a `Const`. This gives it a `std::hash`.
template <class T>
concept KernelConfig = requires(const T& config) {
  { config.hash_of_config() } -> std::same_as<size_t>;
};

/// The predicate of a masked access. Unset, the access is always made.
using Inside = std::optional<Val<bool>>;

/// A tensor parameter of any type and rank. An address is an element's index in its storage.
class Strided {
 public:
  template <class T, detail::Access Allowed>
  Strided(const detail::TensorView<T, Allowed>& tensor)
      : tensor_(tensor.handle()), type_(element_type<T>().scalar) {}

  Scalar type() const { return type_; }
  int rank() const { return tensor_.rank(); }
  /// These two count from the last axis, which is -1.
  Val<Index> extent(int axis) const { return tensor_.extent(rank() + axis); }
  Val<Index> stride(int axis) const { return tensor_.stride(rank() + axis); }

  /// The number of blocks that span the last `inner` axes: rows for 1, and matrices for 2.
  Val<Index> blocks(int inner) const;
  /// The address of such a block, by its flat index.
  Val<Index> start(const Val<Index>& block, int inner) const;
  /// The indices of an element of such a block, which are `within` on the last axes.
  std::vector<Val<Index>> origin(const Val<Index>& block,
                                 const std::vector<Val<Index>>& within) const;

  /// `width` adjacent elements in one access, cast to the working type.
  Numbers load(const Val<Index>& address, int width, const Inside& inside = {}) const;
  /// One element, as an index.
  Val<Index> load_index(const Val<Index>& address) const;

  void store(const Val<Index>& address, const Numbers& numbers, const Inside& inside = {}) const;
  void store_index(const Val<Index>& address, const Val<Index>& index) const;

  /// As a tensor's `load` and `store`, in the working type. They need <kiln/blocks.hpp>.
  Block<Working> load_block(const std::vector<Val<Index>>& origin,
                            const std::vector<Index>& shape) const;
  void store_block(const std::vector<Val<Index>>& origin, const Block<Working>& block) const;

 private:
  using Stored = Any<7>;

  TensorInOut<Stored> tensor_;
  Scalar type_;
};

/// How the units of a Team cover consecutive elements. It is host data, for a kernel's
/// configuration.
///
/// The team is one unit or a plane, along x. Each unit takes `lines` lines of `width`
/// elements, interleaved with those of the other units. So a plane's accesses are coalesced on a
/// GPU, and one vector on a CPU.
struct TeamLayout {
  friend bool operator==(const TeamLayout&, const TeamLayout&) = default;

  /// How many elements a team takes at once.
  Index elements() const { return team_size * width * lines; }
  /// The grid for `teams` teams. A CPU's cube is one plane, so that its elements fit the cache.
  Grid grid(Index teams, const Target& target) const;

  /// The index in the grid of the calling unit's team. The last cube may have teams with no work.
  Val<Index> team_index() const;
  /// The calling unit's team.
  Team team() const;
  /// Where that line of the calling unit starts among the team's elements.
  Val<Index> position(int line) const { return (team().me + line * team_size) * width; }

  Index team_size = 1;
  int width = 1;
  int lines = 1;
};

/// A row shorter than this is taken by a single unit, and not by a plane.
inline constexpr Index short_row = 32;

/// The type to compute in: at least 32 bits, of the same kind.
Scalar widened(Scalar type);
/// Whether `to` is the same type, or a wider integer, f32 or f64 that holds all its values.
bool widens(Scalar from, Scalar to);
/// Whether it is a float that has arithmetic.
bool is_real(Scalar type);

}  // namespace kiln::kernels

template <kiln::kernels::KernelConfig T>
struct std::hash<T> {  // NOLINT(bugprone-std-namespace-modification): limited to our types.
  size_t operator()(const T& config) const { return config.hash_of_config(); }
};
