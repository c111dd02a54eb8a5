#pragma once

// How the copies that fill a stage are divided among units.

#include "kiln/frontend/async.hpp"
#include "kiln/kernels/tile.hpp"

namespace kiln::kernels {

/// A stage as a strategy sees it: `runs` rows of the matrix, or columns if that is column-major.
/// The elements of a packed matrix are its words.
struct StageShape {
  /// How many runs it has.
  Index runs = 0;
  /// The elements of a run.
  Index length = 0;
  /// The type of its elements.
  Scalar type = Scalar::f32;
  /// The elements of the widest async copy that both source and destination allow. It divides
  /// `length`.
  Index piece = 1;
  /// How it lies in shared memory.
  StageLayout layout = StageLayout::strided;
  /// The swizzle of that layout.
  Swizzle swizzle = Swizzle::none;
  /// How many units fill it.
  Index units = 1;
};

/// One transfer, by its corner in the stage. That is a multiple of the job's sides.
struct Task {
  /// Its first run.
  Val<Index> run;
  /// Its first element in that run.
  Val<Index> first;
  /// False where this unit has nothing to do.
  Val<bool> is_active;
};

/// A unit's share of one fill.
struct Job {
  /// How many transfers it has.
  Index tasks = 0;
  /// The runs of each transfer.
  Index runs = 1;
  /// The elements that it moves of each run.
  Index length = 1;
  /// Records the computation of a task, from its number.
  std::function<Task(const Val<Index>& number)> task;
};

/// Derive from it to divide the transfers in a way of your own.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// Kernels are cached by this name, so strategies that record differently need different names.
  virtual std::string name() const = 0;
  /// The layout that suits it best.
  virtual StageLayout layout() const = 0;
  /// The barrier level that it needs: `unit`, `manual` or `cooperative`. With `cooperative`, all
  /// units have the same job, and share each transfer.
  virtual BarrierLevel level() const = 0;
  /// Whether its transfers are TMA boxes.
  virtual bool moves_boxes() const { return false; }
  /// Why it cannot fill such a stage from this tensor, which is an Operand's `argument()`.
  virtual std::optional<Refusal> validate(const StageShape& /*stage*/,
                                          const AnyTensor& /*tensor*/) const {
    return {};
  }
  /// The job of unit `me`. The jobs of all units cover each element of the stage once.
  virtual Job job(const StageShape& stage, const Val<Index>& me) const = 0;
};

namespace strategies {

/// The units copy each run together.
std::shared_ptr<const Strategy> cooperative();
/// Copies of up to 16 bytes, assigned to the units round-robin.
std::shared_ptr<const Strategy> cyclic();
/// One copy for each whole run, assigned to the units round-robin.
std::shared_ptr<const Strategy> longest_slices();
/// Exactly one copy for each unit. The units must divide the stage into equal slices of its runs.
std::shared_ptr<const Strategy> most_units();
/// One unit loads the stage as one TMA box, or as one for each panel of a swizzle. The strides must
/// suit a tensor map.
std::shared_ptr<const Strategy> tensor_map();

}  // namespace strategies
}  // namespace kiln::kernels
