#include "ir/blocks/vectors/vector_lowering.hpp"

#include <numeric>

namespace kiln::ir::blocks {

bool VectorLowering::is_short(const Point& shape, size_t axis) const {
  return 2 * shape.at(axis) <= lanes_ && std::ranges::max(shape) >= lanes_;
}

Geometry VectorLowering::geometry_for(Scalar type, const Point& shape, size_t dense_axis) const {
  Point whole_vectors = shape;
  Index& run = whole_vectors.at(dense_axis);
  run = is_short(shape, dense_axis) ? run : (run + lanes_ - 1) / lanes_ * lanes_;
  // Runs that are many cache lines apart would fall in few of the cache's sets.
  const auto size = Index(size_of({type}));
  const bool conflicts = run * size % (Index{4} * target_.cache_line_bytes) == 0;
  Geometry geometry = Geometry::padded(type, whole_vectors, dense_axis,
                                       conflicts ? target_.cache_line_bytes / size : 0);
  geometry.line = 1;
  geometry.sides = shape;
  geometry.slack = run - shape.at(dense_axis);
  return geometry;
}

void VectorLowering::step(const std::function<void()>& fill) {
  Lowering::step([&] {
    when(kernel_.cube_dim() == lanes_ ? b_.boolean(true)
                                      : b_.make(Op::eq, {b_.make(Op::plane_pos, {}), b_.index(0)}),
         fill);
  });
}

void VectorLowering::in_versions(const Work& work, const std::function<void(bool)>& fill) {
  std::vector<const Inst*> accesses = plan_.inlined_loads(work.sources);
  accesses.insert(accesses.end(), work.accesses.begin(), work.accesses.end());
  if (accesses.empty()) {
    fill(true);
    return;
  }
  // Only where a load's elements stay in their places are its rows those of the work.
  std::set<Value> moved;
  for (const Value source : work.rows ? work.sources : Values()) {
    plan_.for_each_source(source, [&](Value block, bool has_moved) {
      if (has_moved || sides(source)[row_axis] != work.sides[row_axis]) {
        moved.insert(block);
      }
    });
  }
  Value are_inside = b_.boolean(true);
  for (const Inst* access : accesses) {
    const bool has_moved = access->op == Op::load_block && moved.contains(access->result());
    are_inside =
        b_.both(are_inside, tensor_of(*access).lies_inside(b_, has_moved ? Value() : work.rows));
  }
  Inst& branch = b_.add_if(are_inside);
  branch.attribute = Fallback::common;
  inside_.insert(accesses.begin(), accesses.end());
  for (Region& arm : branch.regions) {
    inside(arm, [&] {
      fill(!inside_.empty());
      b_.finish(Op::yield);
    });
    inside_.clear();
  }
}

void VectorLowering::over_axes(const Point& shape, const Sites& sites, const Body& body, Value rows,
                               size_t axis) {
  if (axis == axis_count) {
    body(sites);
    return;
  }
  const auto rest = [&](const Offset& position) {
    over_axes(shape, sites.moved(b_, axis, position), body, rows, axis + 1);
  };
  if (!rows || axis != row_axis || shape[row_axis] == 1) {
    in_chunks(0, shape.at(axis), 1, [&](const Span& one) { rest(one.first); });
    return;
  }
  Inst& loop =
      b_.add_for(b_.index(0), b_.make(Op::min, {rows, b_.index(shape[row_axis])}), b_.index(1));
  inside(loop.body(), [&] {
    rest({loop.index(), shape[row_axis] - 1, 1});
    b_.finish(Op::continue_, {}, loop.label());
  });
}

Value VectorLowering::rows_to_compute(Value result, Storage& home, bool is_written) {
  const auto limit = plan_.row_limit(result);
  if (!limit) {
    return {};
  }
  // Where this overflows, no row lies inside the tensor.
  const Value rows = limit->start ? b_.make(Op::sub, {lowered(limit->end), lowered(limit->start)})
                                  : lowered(limit->end);
  if (!is_written) {
    when(b_.make(Op::lt, {rows, b_.index(sides(result)[row_axis])}), [&] {
      assign(home, {sides(result)}, [&](const Sites& sites) {
        return Values(sites.points.size(), b_.zero(type_of(result)));
      });
    });
  }
  return rows;
}

Sites VectorLowering::vectors(const Sites& sites, size_t axis, const Span& span) {
  return sites.moved(b_, axis, span.first)
      .moved(b_, axis, {b_.make(Op::lane_pos, {}), lanes_ - 1, 1})
      .repeated(axis, (span.count + lanes_ - 1) / lanes_, lanes_);
}

/// Short work is unrolled to hide the loop. Long work gains nothing, and would compile slowly.
Index VectorLowering::unrolled_vectors(const Work& work) const {
  constexpr size_t most_instructions = 64;
  size_t size = work.own_size;
  for (const Value source : work.sources) {
    plan_.for_each_source(source, [&](Value block, bool) {
      const Inst* map = plan_.is_stored(block) ? nullptr : source_.defined_by(block, Op::map);
      size += map != nullptr ? size_of_function(*map) : 0;
    });
  }
  return 4 * size <= most_instructions ? 4 : 2 * size <= most_instructions ? 2 : 1;
}

std::set<Index> VectorLowering::cuts(const Work& work, size_t axis, Index multiple) const {
  constexpr size_t most_cuts = 5;
  std::set<Index> all = {0, work.sides.at(axis)};
  for (const Value source : work.sources) {
    plan_.for_each_source(source, [&](Value block, bool has_moved) {
      const Inst* join = source_.defined_by(block, Op::join);
      if (join != nullptr && !has_moved && sides(block) == work.sides && all.size() < most_cuts &&
          sides(join->operands[0]).at(axis) % multiple == 0) {
        all.insert(sides(join->operands[0]).at(axis));
      }
    });
  }
  return all;
}

Value VectorLowering::stored_length(const Work& work, size_t axis) {
  if (work.accesses.empty() || work.accesses[0]->op != Op::store_block ||
      work.sides.at(axis) <= 2 * lanes_) {
    return {};
  }
  const BlockAccess store(source_, *work.accesses[0]);
  const auto own = store.tensor_axis(axis);
  if (!own || sides_of(store.shape) != work.sides) {
    return {};
  }
  // Where this overflows, nothing lies inside the tensor.
  return b_.make(Op::sub, {lowered(store.extents[*own]), lowered(store.start[*own])});
}

void VectorLowering::in_vectors(Value length, Index most,
                                const std::function<void(const Span&)>& body) {
  Inst& loop =
      b_.add_for(b_.index(0), b_.make(Op::min, {length, b_.index(most)}), b_.index(lanes_));
  inside(loop.body(), [&] {
    body({{loop.index(), (most - 1) / lanes_ * lanes_, lanes_}, lanes_});
    b_.finish(Op::continue_, {}, loop.label());
  });
}

void VectorLowering::for_each(const Work& given, const Body& body) {
  Work work = given;
  const auto is_long = [&](const std::optional<Density>& density) {
    return density && work.sides.at(density->axis) > 1;
  };
  size_t along = is_long(work.to)     ? work.to->axis
                 : is_long(work.from) ? work.from->axis
                                      : inner_axis(work.sides);
  // Each lane takes a run on this axis, which the backend moves as a whole and transposes.
  size_t across = is_long(work.from) ? work.from->axis : along;
  const bool is_interleaved = is_short(work.sides, along);
  if (is_interleaved) {
    across = along;
    for (size_t axis = 0; axis < axis_count; ++axis) {
      along = work.sides.at(axis) >= lanes_ ? axis : along;
    }
  }
  Point outer = work.sides;
  outer.at(along) = outer.at(across) = 1;
  work.rows = outer[row_axis] > 1 ? work.rows : Value();
  const std::set<Index> ends = cuts(work, along, lanes_);
  in_versions(work, [&](bool is_common) {
    const auto run = [&](const Sites& row) {
      for (auto first = ends.begin(), end = std::next(first); end != ends.end(); ++first, ++end) {
        const Index whole = std::max<Index>((*end - *first) / lanes_, 1);
        const Index unrolled =
            is_common && across == along ? std::gcd(whole, unrolled_vectors(work)) : 1;
        const auto visit = [&](const Span& span) {
          const Sites sites = vectors(row.shifted(along, *first), along, span);
          for (const Inst* load : prefetched_) {
            prefetch(ahead_of(*load), sites);
          }
          body(sites);
        };
        const Value stored = is_common || ends.size() > 2 ? Value() : stored_length(work, along);
        if (stored) {
          in_vectors(stored, *end, visit);
        } else {
          in_chunks(0, *end - *first, unrolled * lanes_, visit);
        }
      }
    };
    over_axes(
        outer, Sites::origin(b_),
        [&](const Sites& sites) {
          if (across == along) {
            run(sites);
            return;
          }
          const bool takes_squares = is_common || is_interleaved || work.sources.empty();
          in_chunks(0, work.sides.at(across), takes_squares ? lanes_ : 1, [&](const Span& span) {
            run(sites.moved(b_, across, span.first).repeated(across, span.count));
          });
        },
        work.rows);
  });
}

void VectorLowering::lower_stored(const Inst& inst) {
  const Value block = inst.result();
  const Home home = home_for(block);
  Work work = computing(inst);
  if (plan_.dense_axis(block) == column_axis && !is_short(work.sides, column_axis) &&
      (inst.op == Op::load_block || is_total(inst))) {
    work.rows = rows_to_compute(block, *home, bool(plan_.takes_place_of(block)));
  }
  prefetched_ = loads_to_prefetch(inst);
  assign(*home, work, [&](const Sites& sites) { return compute(inst, sites); });
  prefetched_.clear();
}

/// A store of a reshape that merges axes goes over the reshape's source, which needs no division.
void VectorLowering::lower_store(const Inst& store) {
  const Value block = store.operands[1];
  const Inst* reshape = source_.defined_by(block, Op::reshape);
  const auto density = plan_.density(store);
  const Point to = sides(block);
  const Point from = reshape != nullptr ? sides(reshape->operands[0]) : to;
  const Index run = from.at(inner_axis(from));
  if (!density || density->axis != inner_axis(to) || to.at(density->axis) <= run ||
      to.at(density->axis) % run != 0) {
    Lowering::lower_store(store);
    return;
  }
  Work work = reading(reshape->operands[0]);
  work.accesses = {&store};
  work.to = Density{inner_axis(from)};
  step([&] {
    for_each(work, [&](const Sites& sites) {
      const Values elements = read(reshape->operands[0], sites);
      for (size_t i = 0; i < elements.size(); ++i) {
        const Point& point = sites.points[i];
        tensor_of(store).write(b_, sites.reshaped(b_, point, from, to), {elements[i]},
                               sites.within(b_, point, from));
      }
    });
  });
}

}  // namespace kiln::ir::blocks
