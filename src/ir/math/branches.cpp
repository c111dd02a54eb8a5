#include "ir/math/branches.hpp"

namespace kiln::ir::math {
namespace {

Value any_lane(Expr condition) {
  Builder& builder = condition.builder();
  Value any = builder.boolean(false);
  for (const Value lane : builder.lanes(condition.value())) {
    any = builder.either(any, lane);
  }
  return any;
}

void yield(Builder builder, const std::vector<Expr>& results) {
  Values values;
  for (const Expr& result : results) {
    values.push_back(result.value());
  }
  builder.finish(Op::yield, values);
}

}  // namespace

std::vector<Expr> mend_if(Expr is_rare, const std::vector<Expr>& ordinary, Branching branching,
                          const std::function<std::vector<Expr>(Builder&)>& mended) {
  Builder& outside = is_rare.builder();
  if (branching == Branching::forbidden || outside.function().is_constant(is_rare.value())) {
    return mended(outside);
  }
  std::vector<Type> types;
  types.reserve(ordinary.size());
  for (const Expr& value : ordinary) {
    types.push_back(value.type());
  }
  Inst& branch = outside.add_if(any_lane(is_rare), types);
  Builder inside = outside.at_end(branch.regions[0]);
  yield(inside, mended(inside));
  yield(outside.at_end(branch.regions[1]), ordinary);

  std::vector<Expr> results;
  results.reserve(ordinary.size());
  for (const Value result : branch.results) {
    results.push_back(is_rare.wrap(result));
  }
  return results;
}

}  // namespace kiln::ir::math
