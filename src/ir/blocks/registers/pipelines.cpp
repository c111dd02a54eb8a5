// Stages the loads that are factors of a `dot`. In a loop with S stages, each trip starts the loads
// of the trip that is S - 1 ahead, into the stage that the last trip read.

#include "core/format.hpp"
#include "ir/analyses/control.hpp"
#include "ir/blocks/registers/register_lowering.hpp"
#include "kiln/core/staging.hpp"

namespace kiln::ir::blocks {
namespace {

constexpr Index line_bytes = 16;
constexpr Index most_box_rows = 256;

}  // namespace

bool RegisterLowering::can_copy_async(const Inst& load) const {
  const auto density = plan_.density(load);
  const Point shape = sides(load.result());
  return target_.has(Feature::async_copies) && density && shape[0] * shape[1] == 1 &&
         density->line * Index(size_of({type_of(load.result())})) == line_bytes &&
         source_.bits(BlockAccess(source_, load).data) == 0;
}

bool RegisterLowering::can_copy_boxes(const Inst& load) const {
  const Geometry geometry =
      staged_geometry(load.result(), column_axis, sides(load.result())[column_axis]);
  const bool is_written = std::ranges::any_of(
      source_.body.insts, [&](const Inst& inst) { return plan_.may_change(inst, load); });
  return target_.has(Feature::box_copies) && !is_written && geometry.swizzle != Swizzle::none &&
         geometry.sides == sides(load.result()) &&
         geometry.sides.at(geometry.run_axis()) <= most_box_rows &&
         BlockAccess(source_, load).start.size() <= max_box_rank;
}

void RegisterLowering::copy_async(const TensorBlock& from, const Memory& to) {
  constexpr Index unrolled_rounds = 16;
  const Geometry& geometry = to.geometry();
  const Index width = from.density.line;
  const Index runs = geometry.sides.at(geometry.run_axis());
  const Index in_run = geometry.sides.at(geometry.dense_axis) / width;
  const Index units = kernel_.cube_dim();
  const Formula unit = {&b_, b_.make(Op::unit_pos, {})};
  const Index rounds = (runs * in_run + units - 1) / units;
  const auto sites_of = [&](Value round, Index last_round) {
    const auto [run, slice] = detail::deal_slices(in_run, units, unit, {&b_, round});
    Sites sites = Sites::origin(b_);
    sites.layout.reset();
    sites.base.at(geometry.run_axis()) = {run.value, ((last_round + 1) * units - 1) / in_run, 1};
    sites.base.at(geometry.dense_axis) = {(slice * width).value, (in_run - 1) * width, width};
    return sites;
  };
  const auto copy = [&](const Sites& sites, Value target, Value source, Value count) {
    when(sites.within(b_, {}, geometry.sides), [&] {
      b_.add(Op::copy_async, {to.lines(b_, width), target, from.tensor, source, count});
    });
  };
  const auto copy_ragged = [&](Index at_once) {
    in_chunks(0, rounds, at_once, [&](const Span& span) {
      for (Index i = 0; i < span.count; ++i) {
        const Sites sites =
            sites_of(b_.make(Op::add, {span.first.value, b_.index(i)}), span.first.most + i);
        copy(sites, to.index(b_, sites, {}, width), from.index(b_, sites, {}, width),
             b_.select(from.has(b_, sites, {}), b_.index(width), b_.index(0)));
      }
    });
  };
  if (units % in_run != 0 || rounds > unrolled_rounds || geometry.sides != from.sides) {
    copy_ragged(unrolled_rounds);
    return;
  }
  // A block inside its tensor needs no masks, and each round's source is one step past the last.
  Inst& branch = b_.add_if(from.lies_inside(b_));
  branch.attribute = Fallback::rare;
  inside(branch.regions[0], [&] {
    Point apart = {};
    apart.at(geometry.run_axis()) = units / in_run;
    const Value step = from.distance(b_, apart, width);
    Value source = from.index(b_, sites_of(b_.index(0), 0), {}, width);
    // A swizzle repeats after so many runs, so a later target is an earlier one plus a constant.
    constexpr Index period = 8;
    const Index run_lines =
        (geometry.swizzle == Swizzle::none ? geometry.strides.at(geometry.run_axis())
                                           : geometry.panel_width()) /
        width;
    for (Index round = 0; round < rounds; ++round) {
      const Index like = round % (period / std::gcd(period, units / in_run));
      const Value target =
          b_.make(Op::add, {to.index(b_, sites_of(b_.index(like), like), {}, width),
                            b_.index(Wide{round - like} * (units / in_run) * run_lines)});
      copy(sites_of(b_.index(round), round), target, source, b_.index(width));
      source = b_.make(Op::add, {source, step});
    }
    b_.finish(Op::yield);
  });
  inside(branch.regions[1], [&] {
    copy_ragged(1);
    b_.finish(Op::yield);
  });
}

/// One box for each panel of the stage.
void RegisterLowering::copy_boxes(const TensorBlock& from, const Memory& to, Value barriers,
                                  Value stage) {
  const Geometry& geometry = to.geometry();
  const Box box = {u32(geometry.sides.at(geometry.run_axis())), u32(geometry.panel_width()),
                   geometry.swizzle};
  for (Index first = 0; first < geometry.sides.at(geometry.dense_axis); first += box.columns) {
    Point corner = {};
    corner.at(geometry.dense_axis) = first;
    Values operands = {to.array(),  to.corner(b_, Sites::origin(b_), corner),
                       from.tensor, barriers,
                       stage,       from.offset};
    for (const Values* given : {&from.start, &from.extents, &from.strides}) {
      operands.insert(operands.end(), given->begin(), given->end());
      // The dense axis of a box is its tensor's last.
      if (geometry.dense_axis == row_axis) {
        std::swap(operands.back(), operands[operands.size() - 2]);
      }
      if (given == &from.start) {
        operands.back() = b_.make(Op::add, {operands.back(), b_.index(first)});
      }
    }
    b_.add(Op::load_box, operands, {}, BoxTransfer{box});
  }
}

void RegisterLowering::lower_stored(const Inst& inst) {
  const Value block = inst.result();
  if (!plan_.is_only_factor(block)) {
    Lowering::lower_stored(inst);
    return;
  }
  if (homes_.contains(block)) {
    return;
  }
  const std::shared_ptr<Memory> staged =
      arena_.allocate(b_, staged_geometry(block, column_axis, sides(block)[column_axis]));
  homes_[block] = staged;
  if (!can_copy_async(inst)) {
    fill_padded(*staged, {.sides = sides(block), .from = plan_.density(inst)},
                [&](const Sites& sites) { return compute(inst, sites); });
    return;
  }
  step([&] {
    copy_async(tensor_of(inst), *staged);
    b_.add(Op::commit_copies, {});
    b_.add(Op::wait_copies, {}, {}, Number{0});
  });
}

/// They are made as the kernel starts, and their phases go on from one run of the loop to the next.
void RegisterLowering::add_stage_barriers(Pipeline& pipeline) {
  const Geometry words = Geometry::padded(Scalar::u64, {1, 1, 1, stages_}, column_axis, 0);
  pipeline.barriers = arena_.allocate(b_, words, 1, true)->array();
  pipeline.parity = b_.variable(Scalar::boolean);
  Builder top =
      b_.before(kernel_.body, std::ranges::find_if(kernel_.body.insts, [](const Inst& inst) {
                  return !has_effect(inst.op, declares);
                }));
  top.when(top.make(Op::eq, {top.make(Op::unit_pos, {}), top.index(0)}), [&](Builder& first) {
    for (Index stage = 0; stage < stages_; ++stage) {
      first.add(Op::barrier_init, {pipeline.barriers, top.index(stage), top.index(1)});
    }
  });
  top.add(Op::barrier, {}, {}, Scope::cube);
  rings_.insert(pipeline.barriers);
}

void RegisterLowering::enter_loop(const Inst& loop) {
  if (stages_ < 2 || loop.op != Op::for_ || !runs_whole_trips(loop) || jumps_out(loop) ||
      source_.integer(loop.step()) == 0) {
    return;
  }
  std::vector<const Inst*> loads;
  for (const Inst& inst : loop.body().insts) {
    if (inst.op == Op::load_block && is_staged(inst.result()) && plan_.is_predictable(inst) &&
        can_copy_async(inst) && !plan_.may_change(loop, inst)) {
      loads.push_back(&inst);
    }
  }
  if (loads.empty()) {
    return;
  }
  Pipeline& pipeline = pipelines_[&loop] = {.stage = b_.variable(Scalar::u32)};
  const bool uses_boxes =
      std::ranges::all_of(loads, [&](const Inst* load) { return can_copy_boxes(*load); });
  for (const Inst* load : loads) {
    const Value block = load->result();
    const Geometry geometry = staged_geometry(block, column_axis, sides(block)[column_axis]);
    // TMA goes round the units' own accesses, so no other block ever has its memory.
    pipeline.rings.emplace_back(load, arena_.allocate(b_, geometry, stages_, uses_boxes));
    rings_.insert(pipeline.rings.back().second->array());
  }
  if (uses_boxes) {
    add_stage_barriers(pipeline);
  } else {
    b_.set(pipeline.stage, b_.zero(Scalar::u32));
  }
  if (loop.parent() != nullptr) {
    // The last trip of an earlier run may still read the ring.
    b_.add(Op::barrier, {}, {}, Scope::cube);
  }
  step([&] {
    const Value stage = uses_boxes ? b_.get(pipeline.stage) : b_.zero(Scalar::u32);
    for (Index ahead = 0; ahead + 1 < stages_; ++ahead) {
      fill(loop, lowered(loop.start()), stage, ahead);
    }
  });
}

/// The `min` changes nothing, and shows later passes the range.
Value RegisterLowering::stage_index(Value stage) {
  return b_.cast(b_.make(Op::min, {stage, b_.integer(Scalar::u32, stages_ - 1)}), Scalar::i64);
}

Value RegisterLowering::later_stage(Value stage, Index ahead) {
  const auto number = [&](Index value) { return b_.integer(Scalar::u32, value); };
  return b_.select(b_.make(Op::lt, {stage, number(stages_ - ahead)}),
                   b_.make(Op::add, {stage, number(ahead)}),
                   b_.make(Op::sub, {stage, number(stages_ - ahead)}));
}

void RegisterLowering::fill(const Inst& loop, Value index, Value stage, Index ahead) {
  const Pipeline& pipeline = pipelines_.at(&loop);
  const Scalar type = b_.type(index).scalar;
  const Wide step = *source_.integer(loop.step());
  const Value from = b_.cast(index, Scalar::i64);
  const Value end = b_.cast(lowered(loop.end()), Scalar::i64);
  const Value left = b_.make(Op::sub, step > 0 ? Values{end, from} : Values{from, end});
  Value acts = b_.make(Op::lt, {b_.index(ahead * std::max(step, -step)), left});
  if (pipeline.barriers) {
    acts = b_.both(acts, b_.make(Op::eq, {b_.make(Op::unit_pos, {}), b_.index(0)}));
  }
  when(acts, [&] {
    const Value later = b_.make(Op::add, {index, b_.integer(type, ahead * step)});
    const Value own = stage_index(later_stage(stage, ahead));
    if (pipeline.barriers) {
      Index bytes = 0;
      for (const auto& [load, ring] : pipeline.rings) {
        bytes += count_of(ring->geometry().sides) * ring->geometry().element_bytes();
      }
      b_.add(Op::barrier_arrive, {pipeline.barriers, own, b_.index(bytes)});
    }
    for (const auto& [load, ring] : pipeline.rings) {
      if (pipeline.barriers) {
        copy_boxes(tensor_on_trip(*load, later), ring->at_stage(own), pipeline.barriers, own);
      } else {
        copy_async(tensor_on_trip(*load, later), ring->at_stage(own));
      }
    }
  });
  // An empty group keeps the count right at the end.
  if (!pipeline.barriers) {
    b_.add(Op::commit_copies, {});
  }
}

void RegisterLowering::start_trip(const Inst& loop) {
  if (!pipelines_.contains(&loop)) {
    return;
  }
  const Pipeline& pipeline = pipelines_[&loop];
  const Value stage = b_.get(pipeline.stage);
  const Value next = later_stage(stage, 1);
  b_.set(pipeline.stage, next);
  const auto wait = [&] {
    if (!pipeline.barriers) {
      b_.add(Op::wait_copies, {}, {}, Number{u64(stages_ - 2)});
      return;
    }
    const Value parity = b_.get(pipeline.parity);
    b_.add(Op::barrier_wait, {pipeline.barriers, stage_index(stage), parity}, {}, Scope::cube);
    b_.set(pipeline.parity,
           b_.make(Op::xor_, {parity, b_.make(Op::eq, {next, b_.zero(Scalar::u32)})}));
  };
  detail::turn_ring(
      stages_, wait, [&] { b_.add(Op::barrier, {}, {}, Scope::cube); },
      [&](Index ahead) { fill(loop, lowered(loop.index()), stage, ahead); });
  for (const auto& [load, ring] : pipeline.rings) {
    homes_[load->result()] = std::make_shared<Memory>(ring->at_stage(stage_index(stage)));
    notes_[load->result()] = format("{}; one of {} stages, filled ahead by {}", ring->describe(),
                                    stages_, pipeline.barriers ? "TMA" : "async copies");
  }
}

void RegisterLowering::leave_loop(const Inst& loop) {
  pipelines_.erase(&loop);
}

}  // namespace kiln::ir::blocks
