// The destinations that add split-K slices in slice order: the relay and last arrival.
//
// Only a cube's first unit touches the counters. A barrier separates its release or acquire from
// the other units' accesses, and barriers are cumulative, so those accesses are ordered too.

#include "kernels/messages.hpp"
#include "kernels/tile/epilogue/destination_state.hpp"
#include "kernels/tile/memory/memory.hpp"
#include "kiln/frontend/atomics.hpp"
#include "kiln/runtime/counters.hpp"

namespace kiln::kernels {
namespace {

/// The shared memory of `broadcast_from_first_unit`: one word, and its padding.
constexpr u64 broadcast_bytes = 128;

struct Facts {
  bool is_relay = false;
  ElementType line;
  Index slices = 1;
};

/// Runs `ask` in the cube's first unit, and gives every unit the result. It synchronises the cube.
Val<Index> broadcast_from_first_unit(const std::function<Val<u32>()>& ask) {
  const InOut<u32> word = shared<u32>(1);
  if_(unit_pos() == 0, [&] { word[0] = ask(); });
  sync_cube();
  return Val<u32>(word[0]);
}

/// Numbers the cubes in the order in which they start. So the cubes before this one in its tile's
/// relay order have started too, and waiting for them cannot deadlock.
Val<Index> draw_ticket(const InOut<u32>& counters) {
  return broadcast_from_first_unit([&] {
    const Val<Index> last = counters.size() - 1;
    const Val<u32> ticket = atomic_add(counters, last, 1);
    if_(ticket == cube_count() - 1, [&] { atomic_store(counters, last, 0); });
    return ticket;
  });
}

Val<Index> tile_index_of(const Window& window) {
  const Side& rows = window.rows;
  const Side& columns = window.columns;
  return (window.batch * divide_up(rows.extent, rows.size) + rows.first / rows.size) *
             divide_up(columns.extent, columns.size) +
         columns.first / columns.size;
}

/// The memory behind the tile that a cube copies its slice's sum to.
class SplitKMemory final : public TileMemory {
 public:
  SplitKMemory(const Facts& facts, const InOut<u32>& counters, const InOut<u32>& scratch,
               const Tile& output, const Val<Index>& tile_index, const Val<Index>& slice)
      : TileMemory(facts.line.scalar, {facts.line.width}),
        facts_(facts),
        counters_(counters),
        scratch_(scratch),
        output_(output),
        tile_index_(tile_index),
        slice_(slice) {}

  bool custom_copy(const Tile& to, const Tile& from) const override {
    if (to.rows() != output_.rows() || to.columns() != output_.columns() ||
        memory_of<FragmentMemory>(from) != nullptr) {
      fail("an exclusive destination takes the cube's whole box, from memory that it shares");
    }
    if (facts_.is_relay) {
      relay(from);
    } else {
      arrive(from);
    }
    return true;
  }

 private:
  /// One dense tile of the workspace.
  Tile scratch(const Val<Index>& number) const {
    const InOut<u32> words = scratch_;
    const ErasedTensor lines(
        facts_.line, words.size() * Index{sizeof(u32)} / Index(size_of(facts_.line)),
        [=](const Val<Index>& i) { return Val<TileLine>(words.as<TileLine>()[i]); },
        [=](const Val<Index>& i, const Val<TileLine>& line) { words.as<TileLine>()[i] = line; });
    return erased_tile_at(lines, output_.rows(), output_.columns(), number);
  }

  /// The running sum plus this cube's slice.
  Tile carried(const Tile& carry, const Tile& from) const {
    return computed_tile(output_.rows(), output_.columns(), facts_.line,
                         [=, shape = preferred()](const Val<Index>& row, const Val<Index>& column) {
                           return read_line(carry, row, column, shape) +
                                  read_line(from, row, column, shape);
                         });
  }

  void relay(const Tile& from) const {
    const Tile carry = scratch(tile_index_);
    if_(slice_ == 0, [&] { copy(carry, from); }).else_([&] {
      if_(unit_pos() == 0, [&] {
        while_([&] { return atomic_load(counters_, tile_index_, Order::acquire) != slice_; },
               [] {});
      });
      sync_cube();
      if_(slice_ < facts_.slices - 1, [&] { copy(carry, carried(carry, from)); }).else_([&] {
        copy(output_, carried(carry, from));
      });
    });
    sync_cube();
    if_(unit_pos() == 0, [&] {
      atomic_store(counters_, tile_index_, cast<u32>((slice_ + 1) % facts_.slices), Order::release);
    });
  }

  void arrive(const Tile& from) const {
    const Val<Index> first_slot = tile_index_ * facts_.slices;
    copy(scratch(first_slot + slice_), from);
    sync_cube();
    const Val<Index> earlier = broadcast_from_first_unit(
        [&] { return atomic_add(counters_, tile_index_, 1, Order::acq_rel); });
    if_(earlier == facts_.slices - 1, [&] {
      if_(unit_pos() == 0, [&] { atomic_store(counters_, tile_index_, 0); });
      const auto slot = [&](const Val<Index>& slice) { return scratch(first_slot + slice); };
      copy(output_, sum_of_tiles(output_.rows(), output_.columns(), facts_.line, type(),
                                 facts_.slices, slot));
    });
  }

  Facts facts_;
  InOut<u32> counters_;
  InOut<u32> scratch_;
  Tile output_;
  Val<Index> tile_index_;
  Val<Index> slice_;
};

class SplitKDestination final : public DestinationState {
 public:
  SplitKDestination(std::shared_ptr<const DestinationState> output,
                    std::optional<Buffer<u32>> counters, bool is_relay)
      : output_(std::move(output)), counters_(std::move(counters)), is_relay_(is_relay) {}

  std::optional<Refusal> validate(const OutputPlan& plan, const Target& target) const override {
    if (is_relay_ && !target.has(Feature::cube_progress)) {
      return refusal(
          "the cubes of a relay wait for each other, and {} promises no progress between cubes. "
          "Use Destination::last_arrival",
          target.name);
    }
    if (counters_ && counters_->size() < counter_count(plan)) {
      return refusal("an output of {} boxes needs {} counters, and there are {}", plan.boxes(),
                     counter_count(plan), counters_->size());
    }
    if (bytes_of(plan.line.scalar) < Index(sizeof(u32))) {
      return refusal("parts are added in a type of 32 bits or more, not in {}",
                     name_of_type(plan.line.scalar));
    }
    if (auto problem = refuse_shared_bytes(plan, target, broadcast_bytes)) {
      return problem;
    }
    return output_->validate(summed(plan), target);
  }

  Binding bind(const OutputPlan& plan, const Target& target, const Stream& stream) const override {
    Binding output = output_->bind(summed(plan), target, stream);
    if (plan.parts == 1) {
      return output;
    }
    const Index tiles = plan.boxes() * (is_relay_ ? 1 : plan.parts);
    const Index tile_words =
        plan.box_rows * plan.box_columns * bytes_of(plan.line.scalar) / Index(sizeof(u32));
    detail::BoundArguments arguments = detail::bind_arguments<InOut<u32>, InOut<u32>>(
        counters_for(plan, stream), stream.empty<u32>(tiles * tile_words));
    arguments.append(output.arguments);

    const Facts facts = {is_relay_, plan.line, plan.parts};
    const auto make_sink = [facts, make_output_sink = output.make_sink](size_t first) {
      const InOut<u32> counters = detail::Passed<InOut<u32>>::make(first);
      const InOut<u32> scratch = detail::Passed<InOut<u32>>::make(first + 1);
      const Sink sink = make_output_sink(first + 2);
      const auto tile = [=](const Window& window, const Val<Index>& slice) {
        return Tile(std::make_shared<SplitKMemory>(facts, counters, scratch, sink.tile(window, 0),
                                                   tile_index_of(window), slice),
                    0, 0, window.rows.size, window.columns.size);
      };
      return Sink{facts.is_relay ? draw_ticket(counters) : sink.cube, tile};
    };
    return {format("{} {}", is_relay_ ? "relay" : "last arrival", output.key), arguments, make_sink,
            output.calls_lambda};
  }

  Footprint footprint() const override {
    Footprint all = output_->footprint();
    if (counters_) {
      all.others.emplace_back(*counters_, std::vector{counters_->size()});
    }
    return all;
  }
  bool adds_slices() const override { return true; }
  bool needs_whole_cube() const override { return output_->needs_whole_cube(); }

 private:
  Buffer<u32> counters_for(const OutputPlan& plan, const Stream& stream) const {
    return counters_ ? counters_->slice(0, counter_count(plan))
                     : detail::borrow_counters(stream, counter_count(plan));
  }

  /// A relay's last counter gives out the tickets.
  Index counter_count(const OutputPlan& plan) const { return plan.boxes() + Index(is_relay_); }

  /// The plan as the wrapped destination sees it, with the slices already added.
  static OutputPlan summed(OutputPlan plan) {
    plan.parts = 1;
    plan.shared_bytes += broadcast_bytes;
    return plan;
  }

  std::shared_ptr<const DestinationState> output_;
  std::optional<Buffer<u32>> counters_;
  bool is_relay_;
};

}  // namespace

Destination Destination::relay(const Destination& output, const Buffer<u32>& counters) {
  return Destination(std::make_shared<SplitKDestination>(output.state_, counters, true),
                     output.is_checked_);
}

Destination Destination::last_arrival(const Destination& output, const Buffer<u32>& counters) {
  return Destination(std::make_shared<SplitKDestination>(output.state_, counters, false),
                     output.is_checked_);
}

Destination Destination::last_arrival(const Destination& output) {
  return Destination(std::make_shared<SplitKDestination>(output.state_, std::nullopt, false),
                     output.is_checked_);
}

}  // namespace kiln::kernels
