#include "fuzz/blocks/programs.hpp"

#include <deque>
#include <numeric>

namespace fuzz {
namespace {

using Shape = std::vector<Index>;
using Reals = Block<f32>;

Index count_of(const Shape& shape) {
  return std::reduce(shape.begin(), shape.end(), Index{1}, std::multiplies());
}

/// A whole number from -3 to 4 that depends on most of the bits of `x`.
Val<f32> small(const Val<f32>& x) {
  return cast<f32>((cast<i32>(x * 4) >> 2 & 7) - 3);
}

class Writer {
 public:
  Writer(const BlockProgram& program, const BlockMemory& memory)
      : program_(program), memory_(memory), dice_(program.seed) {}

  void run() {
    for (Index count = 1 + dice_.below(3); count > 0; --count) {
      statement(2);
    }
    while (results_ < most_results && !known_.empty() && !dice_.one_in(3)) {
      keep(known_[dice_.below(std::ssize(known_))]);
    }
  }

 private:
  Index side() {
    return dice_.one_in(12)
               ? dice_.one_of({96, 128, 192, 229, 700})
               : dice_.one_of({1, 1, 2, 3, 4, 5, 8, 8, 16, 16, 17, 24, 32, 32, 48, 64});
  }

  Shape shape(Index rank = 0) {
    for (rank = rank > 0 ? rank : dice_.one_of({1, 2, 2, 2, 2, 3, 4});;) {
      Shape sides(rank);
      std::ranges::generate(sides, [&] { return side(); });
      if (count_of(sides) <= most_block_elements / 2) {
        return sides;
      }
    }
  }

  /// The shape with another side on one axis, which keeps it from growing too large.
  Shape with_side(Shape sides, int axis, Index wanted) const {
    sides[axis] = 1;
    sides[axis] = std::min(wanted, most_block_elements / count_of(sides));
    return sides;
  }

  int axis_of(const Shape& sides) { return int(dice_.below(std::ssize(sides))); }

  Val<Index> start() {
    const Index step = dice_.one_of({0, 0, 8, 16, 16, 1, -8});
    const Val<Index> moving = indices_.empty() || dice_.one_in(3) ? cube_pos() : indices_.back();
    return moving * step + dice_.one_of({0, 0, 0, 0, 8, 32, -8, 3, -2});
  }

  template <class T>
  Block<T> load(const TensorIn<T>& tensor, const Shape& sides, const Val<Index>& first) {
    const Shape flat =
        sides.size() <= 2 ? sides : Shape{count_of(sides) / sides.back(), sides.back()};
    const Val<Index> row = start();
    const Val<Index> column = start();
    const auto block = tensor.load({first, row, column}, flat, dice_.one_in(4) ? 2 : 0);
    return sides.size() <= 2 ? block : block.reshape(sides);
  }

  Reals leaf(const Shape& sides) {
    std::vector<size_t> same;
    for (size_t i = 0; i < known_.size(); ++i) {
      same.insert(same.end(), known_[i].shape() == sides ? 1 : 0, i);
    }
    if (!same.empty() && !dice_.one_in(3)) {
      return known_[same[dice_.below(std::ssize(same))]];
    }
    switch (dice_.below(8)) {
      case 0:
        return Reals::full(sides, f32(dice_.below(4)));
      case 1:
        return Reals::iota(sides, axis_of(sides)) + cast<f32>(memory_.trips);
      case 2:
      case 3:
        return load<f32>(memory_.own, sides, cube_pos());
      case 4:
        return cast<f32>(load(memory_.wholes, sides, 0));
      default:
        return load(memory_.reals, sides, cube_pos() % 2);
    }
  }

  /// A block that broadcasts to the shape.
  Reals stretched(Shape sides, int depth) {
    for (Index& each : sides) {
      each = dice_.one_in(3) ? 1 : each;
    }
    sides.erase(sides.begin(), sides.begin() + (dice_.one_in(4) ? axis_of(sides) : 0));
    return value(sides, depth);
  }

  Reals bounded(const Reals& x) const { return program_.is_portable ? x.map(small) : x; }

  Reals arithmetic(const Shape& sides, int depth) {
    const Reals a = value(sides, depth);
    const Reals b = stretched(sides, depth);
    switch (dice_.below(8)) {
      case 0:
        return bounded(a * b);
      case 1:
        return select(a < b, b, stretched(sides, depth - 1) - a);
      case 2:
        return program_.is_portable ? max(b, a) : exp(-abs(a)) / (b * b + 1);
      case 3:
        return a - a.max(axis_of(sides)) + b;
      case 4:
        return elementwise([&](Val<f32> x, Val<f32> y) { return looked_up(x, y); }, b, a);
      case 5:
        return memory_.table.load(cast<i32>(a.map(small)) + 2, a.map(small) > -3 && b > 0, 1);
      case 6:
        return a + b.reshape({count_of(b.shape())}).min(0).item();
      default:
        return bounded(a + b);
    }
  }

  Val<f32> looked_up(const Val<f32>& x, const Val<f32>& y) const {
    Var<f32> sum = y;
    for (const auto i : range(cast<i32>(small(x)))) {
      if_(i != 1, [&] { sum += memory_.table[i]; });
    }
    return sum;
  }

  template <class T>
  Block<T> view(const Shape& sides, const std::function<Block<T>(const Shape&)>& source) {
    const int axis = axis_of(sides);
    Shape other = sides;
    const Index kind = dice_.below(4);
    if (kind == 0 && sides.size() > 1) {
      std::swap(other.back(), other[other.size() - 2]);
      return source(other).transposed();
    }
    if (kind == 1 && sides[axis] > 1) {
      other[axis] = dice_.one_in(2) ? sides[axis] / 2 : 1 + dice_.below(sides[axis] - 1);
      const Block<T> first = source(other);
      other[axis] = sides[axis] - other[axis];
      return join(first, source(other), axis);
    }
    if (kind == 2) {
      other = with_side(sides, axis, dice_.one_in(2) ? 2 * sides[axis] : sides[axis] + side());
      const Index room = other[axis] - sides[axis];
      return source(other).slice(axis, dice_.one_in(2) ? room : dice_.below(room + 1), sides[axis]);
    }
    other.assign(1 + dice_.below(4), 1);
    for (Index rest = count_of(sides), factor = 2; rest > 1; factor += Index{rest % factor != 0}) {
      if (rest % factor == 0) {
        other[axis_of(other)] *= factor;
        rest /= factor;
      }
    }
    return source(other).reshape(sides);
  }

  /// A view of a block of another type, which two consumers take.
  template <class T>
  Reals view_as(const Shape& sides, int depth) {
    const Block<T> block = view<T>(sides, [&](const Shape& other) {
      const Block<T> source = cast<T>(value(other, depth).map(small));
      keep(cast<f32>(source));
      return source;
    });
    return cast<f32>(block);
  }

  Reals reduction(const Shape& sides, int depth) {
    const int axis = axis_of(sides);
    // It neither commutes nor associates.
    const auto mix = [](const Val<f32>& a, const Val<f32>& b) { return small(a * 3 + b); };
    if (sides[axis] > 1 && dice_.one_in(2)) {
      const Reals block = value(sides, depth);
      return dice_.one_in(2) ? bounded(block.scan(axis)) : block.map(small).scan(axis, mix);
    }
    const Reals block = value(with_side(sides, axis, dice_.one_in(8) ? 4000 : side()), depth);
    const Reals zeros = Reals::full(sides, 0);
    switch (dice_.below(6)) {
      case 0:
        return block.map(small).reduce(axis, mix) + zeros;
      case 1:
        return block.max(axis) + zeros;
      case 2:
        return bounded(cast<f32>(dice_.one_in(2) ? block.argmax(axis) : block.argmin(axis))) +
               zeros;
      case 3:
        return bounded(cast<f32>((block > 0).sum(axis))) + zeros;
      default:
        return bounded(block.sum(axis)) + zeros;
    }
  }

  Block<Any<>> whole_factor(Shape sides, int depth) {
    if (depth >= 0 && dice_.one_in(4)) {
      return cast<Any<>>(value(sides, depth).map(small));
    }
    if (sides.size() == 2 && sides[0] % 4 == 0 && dice_.one_in(5)) {
      // As packed weights are: each loaded word gives several values along k.
      const auto words = load(memory_.wholes, {sides[1], sides[0] / 4}, 0);
      const auto values = words.reshape({sides[1], sides[0] / 4, 1}) - Block<Any<>>::iota({4}, 0);
      return cast<Any<>>(values).reshape({sides[1], sides[0]}).transposed();
    }
    if (dice_.one_in(3)) {
      std::swap(sides.back(), sides[sides.size() - 2]);
      return load(memory_.wholes, sides, 0).transposed();
    }
    return load(memory_.wholes, sides, 1);
  }

  std::pair<Shape, Shape> factor_shapes(const Shape& sides) {
    const int last = int(sides.size()) - 1;
    const Index wanted = dice_.one_in(2) ? dice_.one_of({16, 32, 64}) : side();
    const Index depth =
        std::min({with_side(sides, last, wanted)[last], Index{70'000} / count_of(sides),
                  with_side(sides, last - 1, wanted)[last - 1]});
    return {with_side(sides, last, depth), with_side(sides, last - 1, depth)};
  }

  /// `sum` must be whole.
  Reals exact_product(const Reals& sum, int depth) {
    const auto [left, right] = factor_shapes(sum.shape());
    const auto a = whole_factor(left, depth);
    return dot(a, whole_factor(right, depth), sum);
  }

  Reals product(const Shape& sides, int depth) {
    const auto [left, right] = factor_shapes(sides);
    const Index kind = dice_.below(6);
    if (kind < 2) {
      return bounded(exact_product(Reals::full(sides, 0), depth));
    }
    const Reals a = value(left, depth);
    if (kind == 2) {
      return bounded(
          cast<f32>(dot<i32>(cast<i8>(a.map(small)), cast<i8>(whole_factor(right, depth)))));
    }
    if (kind == 3) {
      return bounded(dot<f32>(a, whole_factor(right, depth)));
    }
    const Reals b = value(right, depth);
    return bounded(dot(a, b, value(sides, depth - 1)));
  }

  Reals compound(const Shape& sides, int depth) {
    switch (dice_.below(11)) {
      case 0:
      case 1:
        return view<f32>(sides, [&](const Shape& other) { return value(other, depth); });
      case 2:
        return dice_.one_in(3)   ? view_as<bool>(sides, depth)
               : dice_.one_in(2) ? view_as<i8>(sides, depth)
                                 : view_as<f16>(sides, depth);
      case 3:
      case 4:
        return reduction(sides, depth);
      case 5:
      case 6:
        return sides.size() > 1 ? product(sides, depth) : leaf(sides);
      default:
        return arithmetic(sides, depth);
    }
  }

  Reals value(const Shape& sides, int depth) {
    const Reals block = depth <= 0 || --budget_ < 0 ? leaf(sides) : compound(sides, depth - 1);
    if (dice_.one_in(2)) {
      known_.push_back(block);
    }
    return block;
  }

  void keep(const Reals& block) {
    if (results_ < most_results) {
      const Shape sides = block.shape();
      if (sides.size() == 2 && sides[0] <= 64 && sides[1] <= 64) {
        memory_.results.store({cube_pos(), results_++, 0, 0}, block);
        return;
      }
      const Index count = count_of(sides);
      const Index width = std::gcd(count, Index{64});
      memory_.results.store({cube_pos(), results_++, 0, 0}, block.reshape({count / width, width}));
    }
  }

  /// Only some rows of a block are kept, so the compiler may skip the others.
  void keep_first_rows() {
    const Shape sides = {dice_.one_of({2, 7, 16, 26, 64}), dice_.one_of({1, 8, 20, 32, 64})};
    const Val<Index> count = memory_.trips * dice_.one_of({1, 5, 20}) + cube_pos() - 1;
    const Val<Index> first = memory_.own.extent(1) - count;
    const auto rows = Block<Index>::iota({sides[0], 1}, 0);
    nested([&] {
      Var<Reals> sum = value(sides, 1).map(small);
      for (const auto i : range(dice_.below(3))) {
        nested([&] {
          indices_.push_back(i);
          sum = exact_product(dice_.one_in(2) ? sum : (sum - sum.max(1)).map(small), 1);
        });
      }
      const Index kind = dice_.below(3);
      if (kind == 0) {
        memory_.own.store({cube_pos(), first, 0}, sum);
      } else if (kind == 1) {
        keep(select(rows < count, sum, 0));
      } else {
        const auto write = [&](Val<Index> row, Val<Index> column, Val<f32> number) {
          if_(row < count, [&] { memory_.own.store_if_inside({cube_pos(), row, column}, number); });
        };
        elementwise(write, rows, Block<Index>::iota({1, sides[1]}, 1), sum);
      }
    });
  }

  void write_memory() {
    const Shape sides = shape(1 + dice_.below(2));
    const Reals block = value(sides, 2);
    const auto places =
        Block<Index>::iota({count_of(sides)}, 0).reshape(sides) * 5 % most_block_elements +
        cube_pos() * most_block_elements;
    const Index kind = dice_.below(7);
    if (kind == 0) {
      memory_.scattered.store(places, block, block > -1);
    } else if (kind == 1) {
      known_.push_back(atomic_max(memory_.scattered, places, block.map(small), block > 0));
    } else if (kind == 2) {
      atomic_add(memory_.counts, cast<i32>(block.map(small)) + 3, 1);
    } else if (kind == 3) {
      write_numbers(block.reshape({count_of(sides)}));
    } else {
      const Val<Index> row = start();
      memory_.own.store({cube_pos(), row, start()}, block);
    }
  }

  /// Code that has no blocks, between ops that do.
  void write_numbers(const Reals& row) {
    if (!program_.has_units) {
      memory_.own[{cube_pos(), 1, 2}] += row.max(0).item();
      atomic_add(memory_.counts, 8, 1);
      return;
    }
    const Index count = std::min<Index>(row.shape()[0], 256);
    const auto positions = Block<Index>::iota({count}, 0);
    const InOut<f32> meeting = shared<f32>(count);
    meeting.store(positions, row.slice(0, 0, count));
    for (const auto i : range(unit_pos(), count, cube_dim())) {
      meeting[i] = small(meeting[i]) + 1;
    }
    known_.push_back(meeting.load(count - 1 - positions));
  }

  /// What a nested region makes is gone after it.
  void nested(const std::function<void()>& body) {
    const size_t blocks = known_.size();
    const size_t indices = indices_.size();
    body();
    while (known_.size() > blocks) {
      known_.pop_back();
    }
    while (indices_.size() > indices) {
      indices_.pop_back();
    }
  }

  void loop(int depth) {
    const Shape sides = dice_.one_in(3)
                            ? Shape{dice_.one_of({64, 64, 16}), dice_.one_of({16, 32, 48, 64})}
                            : shape(2);
    Var<Reals> sum = value(sides, 1).map(small);
    Var<Reals> a = value(sides, 1);
    Var<Reals> b = a;
    const auto update = [&](const Loop& self) {
      known_.push_back(a);
      known_.push_back(b);
      for (Index count = 1 + dice_.below(3); count > 0; --count) {
        const Index kind = dice_.below(12);
        if (kind < 5) {
          sum = exact_product(sum, dice_.one_in(3) ? 1 : -1);
          known_.push_back(sum.map(small));
        } else if (kind < 7) {
          const Reals old = a;
          a = b;
          b = dice_.one_in(2) ? old : value(sides, 2);
        } else if (kind < 9) {
          a = value(sides, 2).map(small) + a;
        } else if (kind == 9) {
          const bool leaves = dice_.one_in(2);
          if_(a.sum(0).max(1).item() > 9, [&] { leaves ? break_(self) : continue_(self); });
        } else {
          statement(depth - 1);
        }
      }
    };
    const auto repeat = [&] {
      if (dice_.one_in(5)) {
        Var<Index> trip = 0;
        while_([&] { return trip < memory_.trips; },
               [&](Loop self) {
                 indices_.push_back(trip++);
                 update(self);
               });
        return;
      }
      const Val<Index> end = memory_.trips + dice_.below(3);
      for (const auto i : dice_.one_in(6) ? range(end, 0, -1) : range(0, end, 1)) {
        indices_.push_back(i);
        update(i);
      }
    };
    nested(repeat);
    // A second loop may take over the first one's memory.
    if (dice_.one_in(4)) {
      nested(repeat);
    }
    keep(sum);
    keep(a - b);
    known_.push_back(a);
  }

  void branch(int depth) {
    const Shape sides = shape();
    Var<Reals> chosen = value(sides, 1);
    const auto arm = [&] {
      nested([&] {
        known_.push_back(chosen);
        statement(depth - 1);
        chosen = value(sides, 1);
      });
    };
    auto chain = if_((cube_pos() + memory_.trips) % 2 == 0, arm);
    if (dice_.one_in(2)) {
      std::move(chain).else_(arm);
    }
    keep(chosen);
  }

  void statement(int depth) {
    const Index kind = dice_.below(depth > 0 ? 9 : 5);
    if (dice_.one_in(6)) {
      keep_first_rows();
    } else if (kind < 3) {
      keep(value(shape(), 3));
    } else if (kind < 5) {
      write_memory();
    } else if (kind < 8) {
      loop(depth);
    } else {
      branch(depth);
    }
  }

  const BlockProgram& program_;
  const BlockMemory& memory_;
  Dice dice_;
  std::deque<Reals> known_;
  std::deque<Val<Index>> indices_;
  Index results_ = 0;
  /// How many more ops it may write.
  int budget_ = 14;
};

}  // namespace

void record_blocks(const BlockProgram& program, const BlockMemory& memory) {
  Writer(program, memory).run();
}

}  // namespace fuzz
