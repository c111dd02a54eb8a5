// Records a program through the public DSL.

#include <deque>
#include <variant>

#include "conformance/random/program.hpp"
#include "conformance/support/operations.hpp"

namespace conformance::random {
namespace {

using E = Expression::Kind;
using S = Statement::Kind;

struct Memory {
  In<u32> table;
  In<u32> cube_of_unit;
  Val<u32> scalar;
  InOut<u32> mailboxes;
  InOut<u32> cells;
  Out<u32> totals;
  InOut<u32> local;
};

class Recording {
 public:
  explicit Recording(const Memory& memory) : memory_(memory) {}

  void record(const Block& block) {
    const size_t outer_names = names_.size();
    for (const Statement& statement : block) {
      record(statement);
    }
    while (names_.size() > outer_names) {
      names_.pop_back();
    }
  }

 private:
  static Val<Index> cell(const Val<u32>& index) {
    return index % own_size * cube_count() * cube_dim() + absolute_pos();
  }

  Val<u32> value(const Expression& expression) {
    const auto operand = [&](size_t i) { return value(expression.operands[i]); };
    switch (expression.kind) {
      case E::constant:
        return expression.number;
      case E::unit:
        return cast<u32>(unit_pos());
      case E::cube:
        return cast<u32>(cube_pos());
      case E::lane:
        return cast<u32>(lane_pos());
      case E::scalar:
        return memory_.scalar;
      case E::hidden:
        return memory_.cube_of_unit[absolute_pos()];
      case E::name:
        return std::visit([](const Val<u32>& name) { return name; }, names_.at(expression.number));
      case E::table:
        return memory_.table[operand(0) % table_size];
      case E::cell:
        return memory_.cells[cell(operand(0))];
      case E::local:
        return memory_.local[operand(0) % own_size];
      case E::binary:
        break;
    }
    const Val<u32> a = operand(0);
    return applied(expression.operation, a, operand(1));
  }

  void declare(const Val<u32>& value) { names_.emplace_back(std::in_place_index<0>, value); }

  void record(const Statement& statement) {
    const auto operand = [&](size_t i) { return value(statement.values[i]); };
    const auto arm = [&](size_t i) { return [&, i] { record(statement.blocks[i]); }; };
    switch (statement.kind) {
      case S::variable:
        names_.emplace_back(std::in_place_index<1>, operand(0));
        break;
      case S::value:
        declare(operand(0));
        break;
      case S::assign:
        std::get<1>(names_.at(statement.number)) = operand(0);
        break;
      case S::store: {
        const auto place = cell(operand(0));
        memory_.cells[place] = memory_.cells[place] * 31 + operand(1);
        break;
      }
      case S::store_local:
        memory_.local[operand(0) % own_size] = operand(1);
        break;
      case S::atomic:
        atomic_add(memory_.totals, operand(0) % own_size, operand(1));
        break;
      case S::branch:
        if (statement.values.size() == 1) {
          if_(operand(0) != 0, arm(0)).else_(arm(1));
        } else {
          if_(operand(0) != 0, arm(0)).else_if(operand(1) != 0, arm(1)).else_(arm(2));
        }
        break;
      case S::choose:
        switch_(operand(0)).case_(0, arm(0)).case_(1, arm(1)).default_(arm(2));
        break;
      case S::range:
      case S::repeat:
        loop(statement);
        break;
      case S::break_:
        break_(loops_.at(statement.number));
        break;
      case S::continue_:
        continue_(loops_.at(statement.number));
        break;
      case S::exit:
        exit_unit();
        break;
      case S::exchange:
        declare(exchange(Route(statement.number), operand(0), operand(1)));
        break;
      case S::plane_sum:
        declare(plane_sum(operand(0)));
        break;
    }
  }

  void loop(const Statement& statement) {
    const auto bound = [&] { return value(statement.values[0]); };
    const auto trip = [&](const Loop& loop, const Val<u32>& index) {
      loops_.push_back(loop);
      declare(index);
      record(statement.blocks[0]);
      names_.pop_back();
      loops_.pop_back();
    };
    if (statement.kind == S::repeat) {
      Var<u32> trips = 0;
      while_([&] { return trips < bound(); }, [&](Loop loop) { trip(loop, trips++); });
      return;
    }
    for (const auto i : statement.number == 1 ? range(bound(), 0, -1) : range(bound())) {
      trip(i, i);
    }
  }

  Val<u32> exchange(Route route, const Val<u32>& given, const Val<u32>& source) const {
    const auto boxes = route == Route::global
                           ? memory_.mailboxes.slice(cube_pos() * cube_dim(), cube_dim())
                           : shared<u32>(cube_dim());
    if (route == Route::shared_barrier_first || route == Route::global) {
      sync_cube();
    }
    boxes[unit_pos()] = given;
    sync_cube();
    const Val<u32> taken = boxes[source % cube_dim()];
    if (route == Route::shared_barrier_last) {
      sync_cube();
    }
    return taken;
  }

  Memory memory_;
  /// A deque, since copying a Var would make another.
  std::deque<std::variant<Val<u32>, Var<u32>>> names_;
  std::vector<Loop> loops_;
};

}  // namespace

Kernel<In<u32>, In<u32>, Val<u32>, InOut<u32>, InOut<u32>, Out<u32>> kernel_of(
    const Program& program) {
  const auto body = [block = program.body](In<u32> table, In<u32> cube_of_unit, Val<u32> scalar,
                                           InOut<u32> mailboxes, InOut<u32> cells,
                                           Out<u32> totals) {
    const auto own = local<u32>(own_size);
    for (u32 i = 0; i < own_size; ++i) {
      own[i] = 0;
    }
    Recording({table, cube_of_unit, scalar, mailboxes, cells, totals, own}).record(block);
  };
  return compose_kernel("random_program", body, {.checked = program.checked});
}

}  // namespace conformance::random
