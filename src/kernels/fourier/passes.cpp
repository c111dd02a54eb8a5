// A long transform is cut into *passes* by Stockham's method, each a launch of shorter transforms.
// A cube makes some of those side by side in its shared memory, one for each unit along x, in
// *stages* of butterflies. So neighbouring units always do the same to neighbouring numbers.

#include "kernels/fourier/passes.hpp"

#include <algorithm>

#include "kernels/fourier/butterflies.hpp"
#include "kernels/sizes.hpp"
#include "kernels/strided/axes.hpp"
#include "kiln/runtime/reproducible.hpp"

namespace kiln::kernels {
namespace {

/// Which of a pass's axes, with the number of a result, gives the root that it is multiplied by.
enum class Twiddles : u8 { none, by_transform, by_batch };

struct PassConfig {
  friend bool operator==(const PassConfig&, const PassConfig&) = default;
  size_t hash_of_config() const { return size_t(points); }

  Index points = 1;
  bool is_inverse = false;
  bool scales = false;
  Twiddles twiddles = Twiddles::none;
  /// For the input and the output: whether the transforms are adjacent, and whether their points
  /// are.
  std::array<std::array<bool, 2>, 2> are_adjacent = {};
};

/// In falling order. What is left over, if not 1, has a larger prime factor.
std::pair<std::vector<Index>, Index> small_factors(Index length) {
  std::vector<Index> primes;
  for (const Index prime : {13, 11, 7, 5, 3, 2}) {
    for (; length % prime == 0; length /= prime) {
      primes.push_back(prime);
    }
  }
  return {primes, length};
}

/// Of a cube's stages.
std::vector<Index> radices_of(Index points) {
  std::vector<Index> radices = small_factors(points).first;
  std::erase(radices, 2);
  for (Index rest = points & -points; rest > 1; rest /= radices.back()) {
    radices.push_back(rest == 16 ? 4 : std::min<Index>(rest, 8));
  }
  return radices;
}

/// The calling unit's transform, in shared memory.
class Points {
 public:
  explicit Points(Index count)
      : count_(i32(count)), all_(shared<Working>(2 * count * cube_dim_x())) {}

  Complex get(const Val<i32>& point) const {
    return {all_[place(point, 0)], all_[place(point, 1)]};
  }
  void set(const Val<i32>& point, const Complex& value) const {
    all_[place(point, 0)] = value.re;
    all_[place(point, 1)] = value.im;
  }

  /// The units along y share the numbers up to `count`.
  static void for_each(i32 count, const std::function<void(const Val<i32>&)>& visit) {
    for (const auto number : range(cast<i32>(unit_pos_y()), count, cube_dim_y())) {
      visit(number);
    }
    if (cube_dim_y() > 1) {
      sync_cube();
    }
  }

  /// In place, which leaves the results with their digits reversed. `roots` has each root of unity.
  void transform(const In<Working>& roots) const {
    i32 span = count_;
    for (const Index radix : radices_of(count_)) {
      const auto step = i32(span / radix);
      for_each(i32(count_ / radix), [&](const Val<i32>& number) {
        const Val<i32> offset = number % step;
        const Val<i32> first = number / step * span + offset;
        std::vector<Complex> inputs;
        inputs.reserve(radix);
        for (i32 i = 0; i < radix; ++i) {
          inputs.push_back(get(first + i * step));
        }
        for (i32 k = 0; const Complex& result : butterfly(inputs)) {
          const Val<i32> root = offset * (2 * k * (count_ / span));
          set(first + k * step,
              k == 0 || step == 1 ? result : result * Complex{roots[root], roots[root + 1]});
          ++k;
        }
      });
      span = step;
    }
  }

  Complex result(const Val<i32>& number) const {
    Var<u32> rest = number;
    Var<u32> point = 0;
    for (const Index radix : radices_of(count_)) {
      point = point * u32(radix) + rest % u32(radix);
      rest /= u32(radix);
    }
    return get(point);
  }

 private:
  Val<Index> place(const Val<i32>& point, int part) const {
    return (cast<Index>(point) * 2 + part) * cube_dim_x() + unit_pos_x();
  }

  i32 count_;
  InOut<Working> all_;
};

/// Both tensors have the axes (rows, batch, transforms, points, 2).
void record_pass(const PassConfig& config, const Strided& x, const Strided& output,
                 const In<Working>& roots, const Number& scale) {
  const Val<Index> count = x.extent(-3);
  const Val<Index> cubes = divide_up(count, cube_dim_x());
  const Val<Index> matrix = cube_pos() / cubes;
  const Val<Index> own = cube_pos() % cubes * cube_dim_x() + unit_pos_x();
  const auto address = [&](const Strided& tensor, size_t side, const Val<Index>& transform,
                           const Val<i32>& point) {
    const auto stride = [&](int axis) {
      return config.are_adjacent.at(side).at(axis) ? Val<Index>(2) : tensor.stride(axis - 3);
    };
    return tensor.start(matrix, 3) + transform * stride(0) + cast<Index>(point) * stride(1);
  };
  const auto oriented = [&](const Complex& z) { return config.is_inverse ? z.swapped() : z; };

  const Points points(config.points);
  Points::for_each(i32(config.points), [&](const Val<i32>& point) {
    const Val<Index> at = address(x, 0, own, point);
    points.set(point, oriented({x.load(at, 1, own < count)[0], x.load(at + 1, 1, own < count)[0]}));
  });
  points.transform(roots);
  const auto twiddled = [&](const Val<i32>& k) {
    if (config.twiddles == Twiddles::none) {
      return config.scales ? points.result(k) * scale : points.result(k);
    }
    const bool by_batch = config.twiddles == Twiddles::by_batch;
    const Val<Index> extent = by_batch ? x.extent(-4) : count;
    return points.result(k) * root_of_unity(cast<i32>(by_batch ? matrix % extent : own) * k,
                                            cast<i32>(extent * config.points));
  };
  Points::for_each(i32(config.points), [&](const Val<i32>& k) {
    const Complex result = oriented(twiddled(k));
    const Val<Index> at = address(output, 1, own, k);
    if_(own < count, [&] {
      output.store(at, {result.re});
      output.store(at + 1, {result.im});
    });
  });
}

/// The fewest passes of at most so many points, and about equal ones.
std::vector<Index> points_of_passes(Index length, Index most) {
  for (size_t count = 1;; ++count) {
    std::vector<Index> passes(count, 1);
    for (const Index prime : small_factors(length).first) {
      *std::ranges::min_element(passes) *= prime;
    }
    if (std::ranges::max(passes) <= most) {
      return passes;
    }
  }
}

AnyBuffer roots_for(const detail::Queue& queue, Scalar type, Index count) {
  const auto& fill = library_kernel("roots_of_unity", [](Out<Working> roots) {
    const Val<Index> all = roots.size() / 2;
    if_(absolute_pos() < all, [&] {
      const Complex root = root_of_unity(cast<i32>(absolute_pos()), cast<i32>(all));
      roots[2 * absolute_pos()] = root.re;
      roots[2 * absolute_pos() + 1] = root.im;
    });
  });
  AnyBuffer roots = queue.stream.empty({type}, 2 * count);
  fill.launch(queue, TeamLayout().grid(count, queue.device.target()), roots);
  return roots;
}

/// A pass takes point r of transform (p, q) from `q + done * (p + rest * r)` of a row, and puts its
/// result k at `q + done * (points * p + k)`.
struct PassShape {
  AnyTensor view(const AnyTensor& rows, bool is_output) const {
    const Index step = rows.strides()[1];
    const Dimension all = {rows.shape()[0], {rows.strides()[0]}};
    const Dimension p = {rest, {step * done * (is_output ? points : 1)}};
    const Dimension point = {points, {step * done * (is_output ? 1 : rest)}};
    // The axis that the units along x take is the innermost that has several transforms.
    Dimensions axes = done > 1   ? Dimensions{all, p, {done, {step}}}
                      : rest > 1 ? Dimensions{{}, all, p}
                                 : Dimensions{{}, {}, all};
    axes.insert(axes.end(), {point, {2, {1}}});
    return viewed(rows, axes, 0);
  }

  Twiddles twiddles() const {
    return rest == 1 ? Twiddles::none : done == 1 ? Twiddles::by_transform : Twiddles::by_batch;
  }

  /// The products of the earlier passes' points, and of the later ones'.
  Index done;
  Index points;
  Index rest;
};

void launch_pass(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& output,
                 const PassShape& shape, const Transform& transform) {
  const std::array views = {shape.view(x, false), shape.view(output, true)};
  PassConfig config = {shape.points, transform.is_inverse, shape.rest == 1 && transform.scale != 1,
                       shape.twiddles()};
  for (size_t side = 0; side < views.size(); ++side) {
    config.are_adjacent.at(side) = {views.at(side).strides()[2] == 2,
                                    views.at(side).strides()[3] == 2};
  }
  const Target& target = queue.device.target();
  const FourierSizes sizes = sizes_for(target).fourier;
  const Index fitting =
      Index(target.max_shared_bytes) / (2 * shape.points * bytes_of(transform.type));
  const Index across = std::min(sizes.transforms, Index(std::bit_floor(u64(fitting))));
  const auto extents = views[0].shape();
  const Grid grid = {extents[0] * extents[1] * divide_up(extents[2], across),
                     {across, sizes.units}};
  const auto& pass =
      library_kernel("fft", [](Const<PassConfig> own, TensorIn<Any<0>> from, TensorOut<Any<1>> to,
                               In<Working> roots,
                               Val<Working> scale) { record_pass(*own, from, to, roots, scale); });
  pass.launch(queue, grid, config, views[0], views[1],
              roots_for(queue, transform.type, shape.points), transform.scale);
}

}  // namespace

bool has_small_factors(Index length) {
  return small_factors(length).second == 1;
}

void transform_rows(const detail::Queue& queue, const AnyTensor& x, const AnyTensor& output,
                    const Transform& transform) {
  // The passes decide the bits, so the reproducible mode takes the same everywhere.
  constexpr Index reproducible_points = 128;
  constexpr Index shortest_split = 256;
  const FourierSizes sizes = sizes_for(queue.device.target()).fourier;
  const Index length = x.shape()[1];
  // A few rows would leave most of a cube's units idle in one pass.
  const bool splits = x.shape()[0] < sizes.transforms && length >= shortest_split;
  const Index most = is_reproducible() ? reproducible_points
                                       : std::min(sizes.points, splits ? length - 1 : length);
  AnyTensor from = x;
  Index done = 1;
  for (const Index points : points_of_passes(length, most)) {
    const Index rest = length / done / points;
    const AnyTensor to =
        rest == 1 ? output : scratch(queue.stream, transform.type, {x.shape()[0], length, 2});
    launch_pass(queue, from, to, {done, points, rest}, transform);
    from = to;
    done *= points;
  }
}

}  // namespace kiln::kernels
