#pragma once

// A random kernel as a small tree, which is both recorded through the DSL and run on the host.
//
// Every value is a u32. A program has no races, ends, and reaches each barrier and plane
// operation with its whole cube, so it has exactly one right result.

#include <functional>

#include "conformance/support/reference.hpp"
#include "kiln/kiln.hpp"

namespace conformance::random {

/// Elements of the table that all units read.
inline constexpr u32 table_size = 64;
/// Elements that each unit owns in the output, and in its local array.
inline constexpr u32 own_size = 4;

struct Expression {
  enum class Kind {
    /// `number`.
    constant,
    unit,
    cube,
    lane,
    /// The launch's scalar.
    scalar,
    /// The cube's position, loaded from a place of the unit's own so that no analysis can tell.
    hidden,
    /// The name at position `number` in scope.
    name,
    /// These three load at the operand, modulo the size.
    table,
    cell,
    local,
    /// `operation` on two operands.
    binary,
  };

  Kind kind = Kind::constant;
  u32 number = 0;
  Operation operation = Operation::add;
  std::vector<Expression> operands;
};

struct Statement;
/// The names that a block declares end with it.
using Block = std::vector<Statement>;

struct Statement {
  enum class Kind {
    /// Declare a name for `values[0]`: a Var, or a Val.
    variable,
    value,
    /// Sets the Var at position `number` in scope.
    assign,
    /// Mixes `values[1]` into the unit's cell `values[0]`, so that every store leaves a trace.
    store,
    /// Sets element `values[0]` of the local array.
    store_local,
    /// Adds `values[1]` to the total `values[0]`, which all cubes share.
    atomic,
    /// Runs the block of the first value that is not 0, else the last block.
    branch,
    /// Runs the block that `values[0]` numbers, else the last block.
    choose,
    /// Declares an index that runs from 0 up to `values[0]`, or down from it if `number` is 1.
    range,
    /// Declares a count of trips, and runs while that is below `values[0]`, computed each time.
    repeat,
    /// These name the loop at depth `number`.
    break_,
    continue_,
    exit,
    /// Declares the `values[0]` of the unit that `values[1]` picks. `number` is a Route.
    exchange,
    /// Declares the sum of `values[0]` over the plane.
    plane_sum,
  };

  Kind kind = Kind::exit;
  u32 number = 0;
  std::vector<Expression> values;
  std::vector<Block> blocks;
};

/// How an exchange goes. In a loop, one needs a second barrier before its next write.
enum class Route : u32 { shared_once, shared_barrier_first, shared_barrier_last, global };

struct Program {
  Block body;
  Extent cube = 1;
  Index cubes = 1;
  u32 scalar = 0;
  std::vector<u32> table;
  bool checked = true;

  Index cube_dim() const { return cube.x * cube.y * cube.z; }
  Index units() const { return cubes * cube_dim(); }
};

struct Results {
  /// `own_size` for each unit.
  std::vector<u32> cells;
  std::vector<u32> totals;
};

Program generate(u64 seed);

/// Takes statements out of a program for as long as it still fails.
void shrink(Program& program, const std::function<bool(const Program&)>& fails);

/// Changes `results`, which hold what the buffers held before the launch.
void run_on_host(const Program& program, Index plane_width, Results& results);

/// Its parameters: the table, each unit's cube, the scalar, a word for each unit to exchange
/// through, the cells and the totals.
Kernel<In<u32>, In<u32>, Val<u32>, InOut<u32>, InOut<u32>, Out<u32>> kernel_of(
    const Program& program);

}  // namespace conformance::random
