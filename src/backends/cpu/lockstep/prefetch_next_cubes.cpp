#include <set>

#include "backends/cpu/lockstep/lockstep.hpp"
#include "ir/analyses/polynomial.hpp"
#include "ir/analyses/uniformity.hpp"
#include "ir/builder.hpp"

namespace kiln::cpu {
namespace {

using namespace ir;

/// In bytes along a row. It is about the memory's latency, for cubes of a few hundred units.
constexpr i64 distance = 512;

void prefetch_in(Function& kernel, Region& region, const Uniformity& lanes,
                 IndexPolynomials& indices) {
  std::set<std::pair<Value, Polynomial>> rows;
  for (Inst& inst : region.insts) {
    for (Region& nested : std::span(inst.regions)
                              .first(inst.fallback() != Fallback::none ? 1 : inst.regions.size())) {
      prefetch_in(kernel, nested, lanes, indices);
    }
    if ((inst.op != Op::load && inst.op != Op::store) ||
        kernel.param(inst.operands[0]) == nullptr || lanes.of(inst.operands[1]).stride != 1) {
      continue;
    }
    const Polynomial& index = indices.of(inst.operands[1]);
    const bool moves_along = index.has_atom([&](Value atom) {
      const Inst* cube = kernel.defined_by(atom, Op::cube_pos);
      return cube != nullptr && cube->as<GridAxis>() == GridAxis::x &&
             index.cofactor(atom).is_constant();
    });
    if (moves_along && rows.emplace(inst.operands[0], index - index.constant()).second) {
      Builder b(kernel, inst);
      const Value ahead =
          b.make(Op::add, {inst.operands[1], b.index(distance / i64(inst.pitch()))});
      b.add(Op::prefetch, {inst.operands[0], ahead}, {}, MemoryAccess{inst.pitch()});
    }
  }
}

}  // namespace

void prefetch_next_cubes(Function& kernel, const Target& target) {
  IndexPolynomials indices(kernel, false);
  prefetch_in(kernel, kernel.body, Uniformity(kernel, target.plane_dim, true), indices);
}

}  // namespace kiln::cpu
