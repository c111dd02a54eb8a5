// Runs a program one cube at a time, and each statement for every unit that reaches it.

#include <stdexcept>

#include "conformance/random/program.hpp"

namespace conformance::random {
namespace {

using E = Expression::Kind;
using S = Statement::Kind;

struct Unit {
  u32 position = 0;
  std::vector<u32> names;
  std::array<u32, own_size> local{};
  /// The jump that it has taken and that has not landed yet.
  const Statement* jump = nullptr;
};

using Units = std::vector<Unit*>;

class Cube {
 public:
  Cube(const Program& program, u32 position, u32 plane_width, Results& results)
      : program_(program), position_(position), plane_width_(plane_width), results_(results) {}

  void run(const Block& block, Units units) {
    const Units entered = units;
    const size_t outer_names = units.empty() ? 0 : units.front()->names.size();
    for (const Statement& statement : block) {
      std::erase_if(units, [](const Unit* unit) { return unit->jump != nullptr; });
      if (!units.empty()) {
        run(statement, units);
      }
    }
    for (Unit* unit : entered) {
      unit->names.resize(outer_names);
    }
  }

 private:
  u32& cell(const Unit& unit, u32 index) {
    const Index absolute = position_ * program_.cube_dim() + unit.position;
    return results_.cells[index % own_size * program_.units() + absolute];
  }

  u32 value(const Expression& expression, const Unit& unit) {
    const auto operand = [&](size_t i) { return value(expression.operands[i], unit); };
    switch (expression.kind) {
      case E::constant:
        return expression.number;
      case E::unit:
        return unit.position;
      case E::lane:
        return unit.position % plane_width_;
      case E::cube:
      case E::hidden:
        return position_;
      case E::scalar:
        return program_.scalar;
      case E::name:
        return unit.names.at(expression.number);
      case E::table:
        return program_.table[operand(0) % table_size];
      case E::cell:
        return cell(unit, operand(0));
      case E::local:
        return unit.local[operand(0) % own_size];
      case E::binary:
        break;
    }
    return u32(expected(expression.operation, Scalar::u32, operand(0), operand(1)));
  }

  void run(const Statement& statement, const Units& units) {
    if (statement.kind == S::branch || statement.kind == S::choose) {
      branch(statement, units);
    } else if (statement.kind == S::range || statement.kind == S::repeat) {
      loop(statement, units);
    } else if (statement.kind == S::exchange || statement.kind == S::plane_sum) {
      collective(statement, units);
    } else {
      for (Unit* unit : units) {
        simple(statement, *unit);
      }
    }
  }

  void simple(const Statement& statement, Unit& unit) {
    const auto operand = [&](size_t i) { return value(statement.values[i], unit); };
    if (statement.kind == S::variable || statement.kind == S::value) {
      unit.names.push_back(operand(0));
    } else if (statement.kind == S::assign) {
      unit.names.at(statement.number) = operand(0);
    } else if (statement.kind == S::store) {
      u32& trace = cell(unit, operand(0));
      trace = trace * 31 + operand(1);
    } else if (statement.kind == S::store_local) {
      unit.local[operand(0) % own_size] = operand(1);
    } else if (statement.kind == S::atomic) {
      results_.totals[operand(0) % own_size] += operand(1);
    } else {
      unit.jump = &statement;
    }
  }

  void branch(const Statement& statement, const Units& units) {
    std::vector<Units> arms(statement.blocks.size());
    for (Unit* unit : units) {
      const auto takes = [&](size_t arm) {
        return statement.kind == S::choose ? value(statement.values[0], *unit) == arm
                                           : value(statement.values[arm], *unit) != 0;
      };
      size_t arm = 0;
      while (arm + 1 < arms.size() && !takes(arm)) {
        ++arm;
      }
      arms[arm].push_back(unit);
    }
    for (size_t arm = 0; arm < arms.size(); ++arm) {
      run(statement.blocks[arm], arms[arm]);
    }
  }

  void loop(const Statement& statement, Units units) {
    const u32 depth = loop_depth_++;
    std::vector<u32> bounds(program_.cube_dim());
    for (u32 trip = 0; !units.empty(); ++trip) {
      for (const Unit* unit : units) {
        if (trip == 0 || statement.kind == S::repeat) {
          bounds[unit->position] = value(statement.values[0], *unit);
        }
      }
      std::erase_if(units, [&](const Unit* unit) { return trip >= bounds[unit->position]; });
      const bool descends = statement.kind == S::range && statement.number == 1;
      for (Unit* unit : units) {
        unit->names.push_back(descends ? bounds[unit->position] - trip : trip);
      }
      run(statement.blocks[0], units);
      Units going_on;
      for (Unit* unit : units) {
        unit->names.pop_back();
        const Statement* jump = unit->jump;
        const bool lands = jump != nullptr && jump->kind != S::exit && jump->number == depth;
        unit->jump = lands ? nullptr : jump;
        if (jump == nullptr || (lands && jump->kind == S::continue_)) {
          going_on.push_back(unit);
        }
      }
      units = going_on;
    }
    --loop_depth_;
  }

  void collective(const Statement& statement, const Units& units) {
    if (std::ssize(units) != program_.cube_dim()) {
      throw std::logic_error("the generator let part of a cube skip a collective operation");
    }
    std::vector<u32> given;
    std::vector<u32> sums(units.size());
    for (const Unit* unit : units) {
      given.push_back(value(statement.values[0], *unit));
      sums[unit->position / plane_width_] += given.back();
    }
    for (Unit* unit : units) {
      unit->names.push_back(statement.kind == S::plane_sum
                                ? sums[unit->position / plane_width_]
                                : given[value(statement.values[1], *unit) % given.size()]);
    }
  }

  const Program& program_;
  u32 position_;
  u32 plane_width_;
  Results& results_;
  u32 loop_depth_ = 0;
};

}  // namespace

void run_on_host(const Program& program, Index plane_width, Results& results) {
  for (Index cube = 0; cube < program.cubes; ++cube) {
    std::vector<Unit> units(program.cube_dim());
    Units all;
    for (Unit& unit : units) {
      unit.position = u32(all.size());
      all.push_back(&unit);
    }
    Cube(program, u32(cube), u32(plane_width), results).run(program.body, all);
  }
}

}  // namespace conformance::random
