#include "fuzz/patterns.hpp"

#include "frontend/kernel_state.hpp"

namespace fuzz {
namespace {

struct Buffers {
  std::tuple<In<u8>, In<u16>, In<u32>, In<u64>> inputs;
  std::tuple<InOut<u8>, InOut<u16>, InOut<u32>, InOut<u64>> outputs;
  /// Numbers from 0 to 11.
  In<i32> counts;
  InOut<u32> totals;
};

/// Records one kernel, whose indices have the type I.
template <class I>
class Patterns {
 public:
  Patterns(u64 seed, const Buffers& buffers, Val<i64> width, Val<i64> height, Val<i64> far)
      : dice_(seed),
        buffers_(buffers),
        width_(cast<I>(width)),
        height_(cast<I>(height)),
        far_(cast<I>(far)) {}

  /// With `has_grid_stride`, the grid is flat and need not cover the work.
  void record(bool is_flat, bool has_grid_stride) {
    may_fault_ = one_in(4);
    const Val<I> flat =
        cast<I>(one_in(2) ? absolute_pos_x() : cube_pos_x() * cube_dim_x() + unit_pos_x());
    if (has_grid_stride) {
      for (auto at : range(flat, width_ * height_, cast<I>(cube_count_x() * cube_dim_x()))) {
        if (!one_in(4)) {
          sum_ = 1;
        }
        work({at % width_, at / width_, at});
      }
    } else {
      cover(flat, is_flat);
    }
  }

 private:
  struct Unit {
    Val<I> x;
    Val<I> y;
    Val<I> at;
  };
  /// The index of the loop around, from 0 to 15.
  using Trip = std::optional<Val<I>>;

  void work(const Unit& unit) {
    for (u64 count = 1 + below(3); count > 0; --count) {
      statement(unit, 2, {});
    }
    const u64 first = below(4);
    for (u64 size = first; size < first + 1 + below(2); ++size) {
      with_size(buffers_.outputs, size % 4, [&](const auto& to) { store(to, unit); });
    }
  }

  void cover(Val<I> flat, bool is_flat) {
    const Val<I> x = is_flat ? flat % width_ : flat;
    const Val<I> y = is_flat ? flat / width_ : cast<I>(absolute_pos_y());
    const Unit unit = {x, y, is_flat ? flat : y * width_ + x};
    const bool has_barrier = one_in(5);
    if (has_barrier) {
      const auto tile = shared<u32>(Index{2} * cube_dim() + 2);
      const Val<I> me = cast<I>(unit_pos());
      tile[2 * me] = std::get<2>(buffers_.inputs).load_or(unit.at - small(3), 7);
      tile[2 * me + 1] = cast<u32>(x);
      sync_cube();
      if_(me >= small(9), [&] { mix(tile[(me + small(40)) % (2 * cube_dim())]); });
    }
    if (one_in(2)) {
      if_(x < width_ && y < height_, [&] { work(unit); });
    } else {
      if_(y >= height_ || x >= width_, [] { exit_unit(); });
      work(unit);
    }
  }

  u64 below(u64 end) { return dice_() % end; }
  bool one_in(u64 count) { return below(count) == 0; }
  I small(u64 end) { return I(below(end)); }

  template <class Tuple, class Use>
  static void with_size(const Tuple& views, u64 size, const Use& use) {
    std::apply([&](const auto&... view) { ((size-- == 0 ? use(view) : void()), ...); }, views);
  }

  template <class T>
  void mix(const T& value) {
    const Val<u64> wide = cast<u64>(value);
    sum_ = sum_ * 33U + cast<u32>(wide) + cast<u32>(wide >> 32);
  }

  Val<I> count_at(Val<I> index) { return cast<I>(buffers_.counts[index]); }

  /// A neighbour on one axis, kept inside in one of the usual ways.
  Val<I> neighbour(Val<I> position, Val<I> side, const Trip& trip) {
    const Val<I> step = trip && one_in(2) ? *trip : Val<I>(small(4));
    const Val<I> up = position + step;
    const Val<I> down = position - step;
    switch (below(may_fault_ ? 9 : 8)) {
      case 0:
        return min(up, side - 1);
      case 1:
        return min(max(one_in(2) ? up : down, I(0)), side - 1);
      case 2:
        return up % side;
      case 3:
        return (down + side * 16) % side;
      case 4:
        return select(up >= side, side - 1, up);
      case 5:
        return one_in(2) ? select(position == 0, side - 1, position - 1)
                         : select(position > 0, position - 1, position);
      case 6:
        return position / I(1 + below(3));
      case 7:
        return position;
      default:
        return one_in(2) ? up : down;
    }
  }

  Val<I> index(const Unit& unit, const Trip& trip) {
    const Val<I> along = trip ? *trip : Val<I>(small(4));
    const Val<I> last = width_ * height_ - 1;
    switch (below(may_fault_ ? 12 : 10)) {
      case 0:
        return unit.at * I(1 + below(16)) + (one_in(2) ? along : Val<I>(0));
      case 1:
        return last - unit.at;
      case 2:
        return unit.x * height_ + unit.y;
      case 3:
        return unit.at * (height_ % 5 + 12) + along;
      case 4:
        return along * (last + 1) + unit.at;
      case 5:
        return count_at(unit.at) * I(1 + below(4)) + (one_in(2) ? unit.at : Val<I>(0));
      case 6:
        return one_in(2) ? unit.at ^ (height_ * I(1 + 31 * below(2))) : (unit.at + along) & I(255);
      case 7:
        return (unit.at + far_) * 3 - far_ * 3;
      case 10:
        return count_at(unit.at) - 1;
      case 11:
        return unit.at + far_;
      default: {
        const Val<I> column = neighbour(unit.x, width_, trip);
        return neighbour(unit.y, height_, trip) * width_ + column;
      }
    }
  }

  template <class View>
  void load(const View& from, const Unit& unit, const Trip& trip) {
    const Val<I> first = index(unit, trip);
    if (one_in(6)) {
      mix(from.load_or(first - small(3), 5));
    } else if (may_fault_ && one_in(6)) {
      // This wraps in the narrow type, and is widened on both sides of the wrap.
      mix(from[cast<i64>(first + far_) - cast<i64>(far_)]);
    } else {
      for (I field = 0, count = one_in(2) ? 1 : I(1 + below(6)); field < count;
           field += I(1 + below(5) / 4)) {
        mix(from[first + field]);
      }
    }
  }

  /// Each unit has its own elements.
  template <class T>
  void store(const InOut<T>& to, const Unit& unit) {
    const I stride = one_in(2) ? 1 : I(1 + below(one_in(4) ? 18 : 5));
    const Val<I> own = one_in(4)   ? width_ * height_ - 1 - unit.at
                       : one_in(4) ? unit.x * height_ + unit.y
                                   : unit.at;
    const auto fields = [&] {
      const Val<I> first = one_in(6) ? own * (height_ % 2 + stride) : own * stride;
      const bool updates = one_in(3);
      if (stride > 1 && one_in(3)) {
        for (auto i : range(width_ % (stride + 1))) {
          to[first + i] =
              cast<T>(sum_ + cast<u32>(i) + (updates ? cast<u32>(to[first + i]) : Val<u32>(0)));
        }
        return;  // NOLINT(kiln-bare-return): the host's branch
      }
      for (I field = 0; field < stride; field += I(1 + below(9) / 8)) {
        to[first + field] =
            cast<T>(sum_ * u32(field + 1) +
                    (updates ? cast<u32>(to[first + I(below(stride))]) : Val<u32>(0)));
      }
    };
    one_in(3) ? void(if_(condition(unit), fields)) : fields();
  }

  Val<bool> condition(const Unit& unit) {
    switch (below(5)) {
      case 0:
        return unit.x > small(3) && unit.x + small(3) < width_;
      case 1:
        return unit.x == small(2) || unit.y == height_ - 1;
      case 2:
        return count_at(unit.at) < small(12);
      case 3:
        return unit.x != 0 && unit.y > 0;
      default:
        return (sum_ & 3U) != 0U;
    }
  }

  void loop(const Unit& unit, int depth) {
    const auto body = [&](const auto& index, Val<I> trip) {
      if (one_in(5)) {
        if_(condition(unit), [&] {
          one_in(4) ? exit_unit() : one_in(2) ? break_(index) : continue_(index);
        });
      }
      for (u64 count = 1 + below(2); count > 0; --count) {
        statement(unit, depth, trip);
      }
    };
    const auto counted = [&](Val<I> start, Val<I> end, auto step, Val<I> base, bool is_long) {
      for (auto i : range(start, end, step)) {
        mix(Val<I>(i));
        if (is_long) {
          with_size(buffers_.inputs, below(4), [&](const auto& from) { mix(from[i - base]); });
        } else {
          body(i, i - base);
        }
      }
    };
    const Val<I> zero = 0;
    switch (below(8)) {
      case 7: {
        // A chunk for each unit. Its end may wrap.
        const Val<I> length = width_ % 19;
        const Val<I> base = one_in(3) ? far_ : zero;
        const Val<I> start = unit.at * length + base;
        return counted(start, start + length, 1 + int(below(3) / 2), base, true);
      }
      case 0:
        return counted(zero, width_ % 16, 1 + int(below(3)), zero, false);
      case 1:
        return counted(height_ % 16, zero, -1 - int(below(2)), zero, false);
      case 2: {
        const Val<I> start = count_at(unit.at) + unit.at;
        return counted(start, start + count_at(unit.at + 1), 1, start, false);
      }
      case 3:
        return counted(max(unit.x, I(2)) - 2, min(unit.x + 3, width_), 1, zero, true);
      case 4: {
        // A grid-stride loop, which may end where its type does.
        const Val<I> all = width_ * height_;
        if (one_in(3)) {
          return counted(add_sat(far_, unit.at), add_sat(far_, all * 3), 40, far_, true);
        }
        return one_in(2) ? counted(unit.at, all * 3, all, zero, true)
                         : counted(unit.x, width_ * 2, 64, zero, true);
      }
      case 5:
        return counted(zero, count_at(unit.at), 1, zero, false);
      default: {
        Var<I> left = count_at(unit.at);
        const u64 test = below(3);
        while_(
            [&] {
              return test == 0 ? left > 0
                     : test == 1
                         ? left > 0 && count_at(unit.at + left) != small(12)
                         : !(left <= 0 || count_at(left) == 3) && count_at(unit.at + left) > 1;
            },
            [&](Loop index) {
              left = min(left - 1, count_at(unit.at + left));
              body(index, left);
            });
      }
    }
  }

  void statement(const Unit& unit, int depth, const Trip& trip) {
    const u64 kind = below(depth > 0 ? 12 : 7);
    if (kind < 5) {
      with_size(buffers_.inputs, below(4), [&](const auto& from) { load(from, unit, trip); });
    } else if (kind == 5) {
      arithmetic(unit);
    } else if (kind == 6) {
      atomic_add(buffers_.totals, one_in(2) ? Val<I>(small(4)) : count_at(unit.at), sum_);
    } else if (kind < 9) {
      if_(condition(unit), [&] { statement(unit, depth - 1, trip); });
    } else {
      loop(unit, depth - 1);
    }
  }

  /// What the CPU does in other types than the kernel's.
  void arithmetic(const Unit& unit) {
    const Val<u8> a = std::get<0>(buffers_.inputs)[unit.at];
    const Val<u8> b = std::get<0>(buffers_.inputs)[unit.at + 1];
    const Val<I> any = cast<I>(std::get<3>(buffers_.inputs)[unit.at] >> (cast<u64>(unit.y) * 13));
    mix((a * int(below(300)) - b * int(below(3)) + 128) >> int(below(9)));
    mix(max(a - b, -9) / int(1 + below(7)));
    mix(one_in(2) ? any / (cast<I>(b) - 2) : any % (one_in(2) ? width_ : far_));
    mix(cast<i64>(cast<f32>(cast<i64>(any))));
  }

  std::mt19937_64 dice_;
  Buffers buffers_;
  Val<I> width_;
  Val<I> height_;
  Val<I> far_;
  Var<u32> sum_ = 1;
  bool may_fault_ = false;
};

}  // namespace

PatternSample generate_patterns(u64 seed) {
  constexpr std::array<std::array<u32, 3>, 10> shapes = {{{16, 16, 1},
                                                          {8, 8, 1},
                                                          {32, 2, 1},
                                                          {10, 3, 1},
                                                          {4, 4, 1},
                                                          {48, 2, 1},
                                                          {64, 1, 1},
                                                          {128, 1, 1},
                                                          {37, 1, 1},
                                                          {16, 1, 1}}};
  std::mt19937_64 dice(seed);
  const std::array cube = shapes.at(dice() % shapes.size());
  const bool is_flat = cube[1] == 1 && dice() % 2 == 0;
  const bool has_grid_stride = is_flat && dice() % 2 == 0;
  const u64 index_type = dice() % 3;
  const auto width = i64(dice() % 3 == 0 ? 32 * (1 + dice() % 4) : 1 + dice() % 150);
  const auto height = i64(1 + dice() % 9);
  const std::array<i64, 3> ends = {INT32_MAX, UINT32_MAX, INT64_MAX};
  const i64 far = ends.at(index_type) - i64(dice() % (2 * width * height));
  const auto body = [=](In<u8> a, In<u16> b, In<u32> c, In<u64> d, InOut<u8> e, InOut<u16> f,
                        InOut<u32> g, InOut<u64> h, In<i32> counts, InOut<u32> totals,
                        Val<i64> across, Val<i64> down, Val<i64> end) {
    const Buffers buffers = {{a, b, c, d}, {e, f, g, h}, counts, totals};
    index_type == 0
        ? Patterns<i32>(seed, buffers, across, down, end).record(is_flat, has_grid_stride)
    : index_type == 1
        ? Patterns<u32>(seed, buffers, across, down, end).record(is_flat, has_grid_stride)
        : Patterns<i64>(seed, buffers, across, down, end).record(is_flat, has_grid_stride);
  };
  std::vector<detail::ArgumentFacts> facts;
  for (const Scalar type :
       {Scalar::u8, Scalar::u16, Scalar::u32, Scalar::u64, Scalar::u8, Scalar::u16, Scalar::u32,
        Scalar::u64, Scalar::i32, Scalar::u32, Scalar::i64, Scalar::i64, Scalar::i64}) {
    facts.push_back({{type}, facts.size() < 10 ? u32(size_of({type})) : 1});
  }
  const Target target = Target::named("sm_80");
  const bool is_small = dice() % 4 != 0;
  const bool is_distinct = dice() % 4 != 0;
  const auto covering = [](Index units, Index side) { return (units + side - 1) / side; };
  return {compose_kernel("patterns", body)
              .state()
              .record({&target, cube, is_small, is_distinct, {}, facts}),
          {has_grid_stride ? Index(1 + dice() % 5)
                           : covering(is_flat ? width * height : width, cube[0]),
           is_flat ? 1 : covering(height, cube[1]), 1},
          width,
          height,
          far,
          Index(dice() % 3 == 0 ? 1 + dice() % elements_per_unit : 0)};
}

}  // namespace fuzz
