// The matmul in blocks. It takes any operands on any target, and has one order on all of them, but
// for `partial_sums`.
// Of M, its kernel knows only whether that is 1, so a new number of rows compiles nothing.

#include <algorithm>

#include "kernels/matmul/problem.hpp"
#include "kernels/messages.hpp"
#include "kernels/numbers.hpp"
#include "kernels/quantize/decoders.hpp"
#include "kernels/sizes.hpp"
#include "kernels/strided/strided.hpp"
#include "kernels/tile/memory/memory.hpp"
#include "kiln/frontend/general_plan.hpp"
#include "kiln/runtime/reproducible.hpp"

namespace kiln::kernels {
namespace {

/// A chain's rounding errors grow with its length, so each starts from zero after so much of K. The
/// split-K slices are multiples of it, and every step divides it.
constexpr Index chain_length = 1024;
/// Up to so many columns, the transposed product is computed, whose vectors are full.
constexpr Index few_columns = 8;

struct Design {
  /// Of the output. A second is taken where its rows are enough.
  std::vector<MatmulSizes> tiles;
  Scalar sum;
  Index parts;
  bool is_transposed;
  /// Whether a slice may have several chains.
  bool is_long;
  /// Unless it is 0, so many partial accumulators share the K of each sum of a single row. The
  /// right operand is then not transposed as it is read.
  Index partial_sums;
  /// Of each operand's values.
  std::array<Scalar, 2> types;
  /// Whether an operand's decoder may give anything beyond K.
  std::array<bool, 2> is_masked;
};

bool is_callers(const Operand& operand) {
  return operand.decoder() && operand.decoder()->key.empty();
}

/// Only so many rows of `sums` exist. Testing that lets the compiler skip the others.
void store(const Tile& output, const Block<Working>& sums, const Val<Index>& rows,
           bool transposes) {
  const Tile to =
      output.memory().takes_single_numbers()
          ? output
          : Tile::shared(element_type<Working>().scalar, output.rows(), output.columns());
  const std::vector<Index> shape = sums.shape();
  const auto each_row = Block<Index>::iota({shape[0], 1}, 0);
  const auto each_column = Block<Index>::iota({1, shape[1]}, 1);
  const auto write = [&](const Val<Index>& row, const Val<Index>& column, const Number& sum) {
    (transposes ? to.transposed() : to).write(row, column, sum);
  };
  if (&to.memory() != &output.memory()) {
    elementwise(write, each_row, each_column, select(each_row < rows, sums, 0));
    copy(output, to);
    return;
  }
  const auto write_if_there = [&](const Val<Index>& row, const Val<Index>& column,
                                  const Number& sum) {
    if_(row < rows, [&] { write(row, column, sum); });
  };
  elementwise(write_if_there, each_row, each_column, sums);
}

/// `factor` gives a step of one of the operands. The sums are f32.
Block<Working> row_in_partial_sums(const Design& design, const MatmulSizes& tile,
                                   const auto& factor, const Val<Index>& first,
                                   const Val<Index>& end) {
  const Index width = design.partial_sums;
  Var sums = Block<f32>::full({tile.n, width}, 0);
  for (const auto k : range(first, end, tile.k)) {
    const std::array steps = {factor(0, k), factor(1, k).transposed()};
    for (Index at = 0; at < tile.k; at += width) {
      const auto part = [&](size_t side) {
        const Choice<TileNumber> own({design.types.at(side)});
        return cast<f32>(steps.at(side).slice(1, at, width));
      };
      const Block<f32> left = part(0);
      sums = current_target().fast_fma ? fma(left, part(1), sums) : left * part(1) + sums;
    }
  }
  return Block<Working>(sums.sum(1).transposed().handle());
}

void multiply(const Design& design, const MatmulSizes& tile, const Sink& sink,
              const std::array<BlockSource, 2>& operands,
              const std::array<Val<Index>, 3>& extents) {
  const Val<Index>& m = extents[0];
  const Val<Index>& n = extents[1];
  const Val<Index>& depth = extents[2];
  const Val<Index> slice = sink.cube % design.parts;
  const Val<Index> number = sink.cube / design.parts;
  const Val<Index> down = divide_up(m, tile.m);
  const Val<Index> across = divide_up(n, tile.n);
  const Val<Index> row = number % down * tile.m;
  const Val<Index> column = number / down % across * tile.n;
  const Val<Index> batch = number / down / across;
  const Val<Index> length = divide_up(depth, chain_length * design.parts) * chain_length;
  const Val<Index> end = min((slice + 1) * length, depth);
  const Val<Index> rows = design.is_transposed ? n - column : m - row;
  const std::vector<Index> shape =
      design.is_transposed ? std::vector{tile.n, tile.m} : std::vector{tile.m, tile.n};

  const auto factor = [&](size_t side, const Val<Index>& k) {
    const Block<TileNumber> block = operands.at(side).load(
        side == 0 ? Piece{row, k, tile.m, tile.k, batch} : Piece{k, column, tile.k, tile.n, batch});
    if (!design.is_masked.at(side)) {
      return block;
    }
    const Choice<TileNumber> own({design.types.at(side)});
    return select(Block<Index>::iota(block.shape(), int(1 - side)) < depth - k, block, 0);
  };
  // The operands' parameters may have this marker, so only the sums' own code sees the choice.
  const auto with_sums = [&](const auto& record) {
    const Choice<Working> working({design.sum});
    return record();
  };
  const auto zeros = [&] { return Var(Block<Working>::full(shape, 0)); };
  const auto chain = [&](const Val<Index>& first) {
    if (design.partial_sums > 0) {
      return row_in_partial_sums(design, tile, factor, first, min(first + chain_length, end));
    }
    Var<Block<Working>> sums = with_sums(zeros);
    for (const auto k : range(first, min(first + chain_length, end), tile.k)) {
      const auto left = factor(0, k);
      const auto right = factor(1, k);
      with_sums([&] {
        sums = design.is_transposed ? dot(right.transposed(), left.transposed(), sums)
                                    : dot(left, right, sums);
      });
    }
    return Block<Working>(sums);
  };
  const auto chains = [&] {
    Var<Block<Working>> total = with_sums(zeros);
    for (const auto first : range(slice * length, end, chain_length)) {
      const Block<Working> sums = chain(first);
      with_sums([&] { total += sums; });
    }
    return Block<Working>(total);
  };
  const Block<Working> total = design.is_long ? chains() : chain(slice * length);
  const Tile output = sink.tile({{row, tile.m, m}, {column, tile.n, n}, batch}, slice);
  // The zeros that pad K can turn a sum of -0 into 0. So that the step does not show, this does.
  with_sums([&] { store(output, total + 0, rows, design.is_transposed); });
}

/// Wide tiles load the other operand less often, but may leave lanes or workers idle.
Index best_width(const Target& target, const Problem& problem, Index widest, Index other_cubes) {
  constexpr Index loading_cost = 4;
  const Index extent = problem.n();
  const Index multiple = std::min(widest, sizes_for(target).column_multiple);
  const auto cost = [&](Index width) {
    return round_up(divide_up(extent, width) * other_cubes, problem.workers) *
           (width + loading_cost);
  };
  Index best = multiple;
  for (Index width = multiple; width <= widest && width < extent + multiple; width += multiple) {
    best = cost(width) <= cost(best) ? width : best;
  }
  return best;
}

/// Matrix units may round differently for another number of rows.
bool needs_one_tile(const Target& target, const Problem& problem) {
  return is_reproducible() && problem.left.facts().type == problem.right.facts().type &&
         problem.instruction(target, Scope::plane) != nullptr;
}

/// The usual tile, and any for few rows. Both are for the product as it is computed.
std::vector<MatmulSizes> usual_tiles(const Target& target, const Problem& problem, bool transposes,
                                     Index k_parts) {
  const TargetSizes sizes = sizes_for(target);
  const Operand& right = transposes ? problem.left : problem.right;
  const OperandFacts& facts = right.facts();
  const bool is_along_k = (facts.is_decoded || right.argument().strides().back() == 1) &&
                          facts.column_major != transposes;
  const bool is_streamed =
      !facts.is_decoded && !is_packed(right) && (bytes_of(facts.type) >= 4 || !is_along_k);
  const TargetSizes::Tiles& tiles = is_streamed ? sizes.wide_row : sizes.narrow_row;
  MatmulSizes tile = is_along_k ? tiles.along_k : tiles.across_k;
  const Index others = problem.batches() * k_parts;
  if (transposes) {
    return {{std::max<Index>(problem.n(), 1),
             std::max(tile.n, problem.n() > 4 ? sizes.column_multiple : 1), tile.k}};
  }
  if (problem.m() == 1 && !needs_one_tile(target, problem)) {
    const Index width = best_width(target, problem, tile.n, others);
    // A narrower tile takes longer steps.
    const auto longer = Index(std::bit_floor(u64(is_streamed ? tile.n / width : 1)));
    return {{1, width, tile.k * std::min<Index>(longer, 2)}};
  }
  std::vector<MatmulSizes> both = {sizes.many_rows};
  // The table's tile fits in memory with sums of four bytes.
  both[0].m /= bytes_of(problem.sum) > 4 ? 2 : 1;
  if (is_streamed && !is_along_k && sizes.few_rows.m > 0 && problem.n() >= sizes.few_rows.n) {
    both.push_back(sizes.few_rows);
  }
  for (MatmulSizes& each : both) {
    each.n = best_width(target, problem, each.n, others);
  }
  return both;
}

bool shares_k(const Problem& problem) {
  const OperandFacts& right = problem.right.facts();
  const auto is_plain = [](const Operand& each) { return !each.decoder() && !is_packed(each); };
  return problem.m() == 1 && !is_reproducible() && problem.sum == Scalar::f32 &&
         is_plain(problem.left) && is_plain(problem.right) && bytes_of(right.type) < 4 &&
         right.column_major && problem.right.argument().strides().back() == 1;
}

/// A decoder gives whole granules only.
void fit_to_granules(MatmulSizes& tile, const Problem& problem) {
  const auto fit = [](Index& side, const Operand& operand) {
    side = round_up(side, decoder_of(operand, false)->shape.granule);
  };
  fit(problem.left.facts().column_major ? tile.m : tile.k, problem.left);
  fit(problem.right.facts().column_major ? tile.k : tile.n, problem.right);
}

/// One kernel for all sizes. It has a tile of its own for a single row.
Design general_design(const Target& target, const Problem& problem, Index k_parts) {
  const TargetSizes sizes = sizes_for(target);
  Design design = {.tiles = {sizes.many_rows},
                   .sum = problem.sum,
                   .parts = k_parts,
                   .is_long = true,
                   .types = {problem.left.facts().type, problem.right.facts().type},
                   .is_masked = {is_callers(problem.left), is_callers(problem.right)}};
  design.tiles[0].m /= bytes_of(problem.sum) > 4 ? 2 : 1;
  if (!needs_one_tile(target, problem)) {
    design.tiles.push_back(sizes.narrow_row.along_k);
  }
  for (MatmulSizes& tile : design.tiles) {
    fit_to_granules(tile, problem);
  }
  return design;
}

Design design_for(const Target& target, const Problem& problem, Index k_parts, int larger) {
  const bool transposes =
      problem.n() <= few_columns && problem.m() > 1 && !needs_one_tile(target, problem);
  Design design = {.tiles = usual_tiles(target, problem, transposes, k_parts),
                   .sum = problem.sum,
                   .parts = k_parts,
                   .is_transposed = transposes,
                   .is_long = problem.k() > chain_length * k_parts,
                   .types = {problem.left.facts().type, problem.right.facts().type}};
  if (const MatmulSizes tile = sizes_for(target).shared_k;
      shares_k(problem) && problem.k() >= tile.k) {
    design.tiles = {{1, tile.n, tile.k}};
    design.partial_sums = tile.m;
  }
  for (MatmulSizes& tile : design.tiles) {
    for (int i = 0; i < std::abs(larger); ++i) {
      Index& side = i % 2 == 0 || tile.m <= few_columns ? tile.n : tile.m;
      side = larger > 0 ? side * 2 : round_up(side / 2, sizes_for(target).column_multiple);
    }
    tile.k = std::min(tile.k, Index(std::bit_ceil(u64(problem.k()))));
    if (transposes) {
      std::swap(tile.m, tile.n);
    }
    fit_to_granules(tile, problem);
  }
  for (size_t side = 0; const Operand* operand : {&problem.left, &problem.right}) {
    const auto is_ragged = [&](const MatmulSizes& tile) { return problem.k() % tile.k != 0; };
    design.is_masked.at(side++) =
        is_callers(*operand) && std::ranges::any_of(design.tiles, is_ragged);
  }
  return design;
}

SinkLaunch bound_to(Routine routine, const Design& design, const Operand& left,
                    const Operand& right) {
  constexpr size_t own_parameters = 3;
  const auto a = decoder_of(left, false);
  const auto b = decoder_of(right, true);
  const std::array sources = {BlockSource(left, *a, own_parameters),
                              BlockSource(right, *b, own_parameters + a->arguments.params.size())};
  const auto body = [design, sources](const Sink& sink, Val<Index> m, Val<Index> n, Val<Index> k) {
    const auto with = [&](const MatmulSizes& tile) {
      multiply(design, tile, sink, sources, {m, n, k});
    };
    if (design.tiles.size() == 1) {
      with(design.tiles[0]);
    } else {
      if_(m <= design.tiles[1].m, [&] { with(design.tiles[1]); }).else_([&] {
        with(design.tiles[0]);
      });
    }
  };
  detail::BoundLambda bound(body, &decltype(body)::operator(), left.shape().rbegin()[1],
                            right.shape().back(), left.shape().back());
  bound.arguments.append(a->arguments);
  bound.arguments.append(b->arguments);
  routine.key += key_of(*a) + key_of(*b);
  return {std::move(routine), std::move(bound)};
}

}  // namespace

Planned plan_in_blocks(const Target& target, const Problem& problem, Index k_parts, int larger) {
  if (larger != 0 && needs_one_tile(target, problem)) {
    return refusal("another tile could change the bits of the matrix units");
  }
  const bool is_general = detail::plans_for_any_size();
  const Design design = is_general ? general_design(target, problem, k_parts)
                                   : design_for(target, problem, k_parts, larger);
  std::string key =
      format("{} {} {} {} {}", design.is_transposed, design.is_long, design.partial_sums,
             problem.left.facts().key(), problem.right.facts().key());
  for (const MatmulSizes& each : design.tiles) {
    // There may be a total, a chain's sums, a copy to store from and a slice's sums, and each
    // factor both as it is loaded and as it is packed.
    const Index elements = (k_parts > 1 ? 4 : 3) * each.m * each.n + 2 * (each.m + each.n) * each.k;
    if (larger > 0 && u64(elements * bytes_of(problem.sum)) > target.max_shared_bytes) {
      return refusal("a tile of {}x{} is too large for {}", each.m, each.n, target.name);
    }
    key += format(" {}x{}x{}", each.m, each.n, each.k);
  }
  const MatmulSizes& tile =
      problem.m() <= design.tiles.back().m ? design.tiles.back() : design.tiles[0];
  const Index width =
      is_general ? 1 : std::gcd(std::gcd(usable_width(4, target), problem.n()), tile.n);
  const OutputPlan output = {problem.output, line_of(problem.sum, width),
                             tile.m,         tile.n,
                             k_parts,        u64(tile.m * tile.n * bytes_of(problem.sum))};
  const bool calls_lambda = is_callers(problem.left) || is_callers(problem.right);
  const KernelOptions options = {.checked = calls_lambda,
                                 .contract = !target.fast_fma && !is_reproducible(),
                                 .reads_host_state = calls_lambda};
  const Grid grid = {output.boxes() * k_parts, sizes_for(target).matmul_units};
  return Recipe{
      output.boxes(), k_parts,
      std::bind_front(bound_to, Routine{"matmul", key, target, grid, output, options}, design)};
}

}  // namespace kiln::kernels
