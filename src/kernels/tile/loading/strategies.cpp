// The five built-in strategies.

#include "kernels/messages.hpp"
#include "kernels/numbers.hpp"
#include "kiln/core/staging.hpp"
#include "kiln/kernels/strategy.hpp"

namespace kiln::kernels::strategies {
namespace {

/// Slices of `length` elements, assigned to the units round-robin in the order of global memory.
Job deal(const StageShape& stage, Index length, const Val<Index>& me) {
  const Index in_run = stage.length / length;
  const Index slices = stage.runs * in_run;
  const Index units = stage.units;
  const auto task = [=](const Val<Index>& round) -> Task {
    const Val<bool> is_active = slices % units == 0 ? Val<bool>(true) : round * units + me < slices;
    const auto [run, slice] = detail::deal_slices(in_run, units, me, round);
    return {run, slice * length, is_active};
  };
  return {divide_up(slices, units), 1, length, task};
}

class Cooperative final : public Strategy {
 public:
  std::string name() const override { return "cooperative"; }
  StageLayout layout() const override { return StageLayout::strided; }
  BarrierLevel level() const override { return BarrierLevel::cooperative; }
  Job job(const StageShape& stage, const Val<Index>& /*me*/) const override {
    return {stage.runs, 1, stage.length, [](const Val<Index>& run) { return Task{run, 0, true}; }};
  }
};

class Cyclic final : public Strategy {
 public:
  std::string name() const override { return "cyclic"; }
  StageLayout layout() const override { return StageLayout::swizzled; }
  BarrierLevel level() const override { return BarrierLevel::unit; }
  Job job(const StageShape& stage, const Val<Index>& me) const override {
    return deal(stage, stage.piece, me);
  }
};

class LongestSlices final : public Strategy {
 public:
  std::string name() const override { return "longest slices"; }
  StageLayout layout() const override { return StageLayout::strided; }
  BarrierLevel level() const override { return BarrierLevel::manual; }
  Job job(const StageShape& stage, const Val<Index>& me) const override {
    return deal(stage, stage.length, me);
  }
};

class MostUnits final : public Strategy {
 public:
  std::string name() const override { return "most units"; }
  StageLayout layout() const override { return StageLayout::strided; }
  BarrierLevel level() const override { return BarrierLevel::manual; }

  std::optional<Refusal> validate(const StageShape& stage,
                                  const AnyTensor& /*tensor*/) const override {
    if (stage.units % stage.runs != 0 || stage.length % (stage.units / stage.runs) != 0) {
      return refusal("{} units cannot take one equal slice each of {} runs of {} elements",
                     stage.units, stage.runs, stage.length);
    }
    return {};
  }

  Job job(const StageShape& stage, const Val<Index>& me) const override {
    return deal(stage, stage.runs * stage.length / stage.units, me);
  }
};

class TensorMap final : public Strategy {
 public:
  std::string name() const override { return "tensor map"; }
  StageLayout layout() const override { return StageLayout::swizzled; }
  BarrierLevel level() const override { return BarrierLevel::manual; }
  bool moves_boxes() const override { return true; }

  std::optional<Refusal> validate(const StageShape& stage, const AnyTensor& tensor) const override {
    if (stage.layout == StageLayout::row_tiles || stage.layout == StageLayout::column_tiles) {
      return refusal("a box is strided or swizzled, and cannot be cut into tiles");
    }
    return validate_boxes(tensor, {u32(stage.runs), u32(panel(stage)), stage.swizzle}, false);
  }

  Job job(const StageShape& stage, const Val<Index>& me) const override {
    const Index length = panel(stage);
    return {stage.length / length, stage.runs, length,
            [=](const Val<Index>& number) { return Task{0, number * length, me == 0}; }};
  }

 private:
  static Index panel(const StageShape& stage) {
    return stage.swizzle == Swizzle::none ? stage.length
                                          : Index(stage.swizzle) / bytes_of(stage.type);
  }
};

}  // namespace

std::shared_ptr<const Strategy> cooperative() {
  return std::make_shared<Cooperative>();
}

std::shared_ptr<const Strategy> cyclic() {
  return std::make_shared<Cyclic>();
}

std::shared_ptr<const Strategy> longest_slices() {
  return std::make_shared<LongestSlices>();
}

std::shared_ptr<const Strategy> most_units() {
  return std::make_shared<MostUnits>();
}

std::shared_ptr<const Strategy> tensor_map() {
  return std::make_shared<TensorMap>();
}

}  // namespace kiln::kernels::strategies
