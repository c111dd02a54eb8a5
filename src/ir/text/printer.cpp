#include "core/format.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/text/attribute_text.hpp"
#include "ir/text/text.hpp"

namespace kiln::ir {
namespace {

/// The earliest version that can hold the function.
u64 version_for(const Function& function) {
  u64 version = function.is_called || !function.functions.empty() ? 4 : function.blocks ? 3 : 1;
  const auto has_shape = [&](Value value) { return function.type(value).shape.rank() > 0; };
  walk(function.body, [&](const Inst& inst) {
    const bool is_table = inst.op == Op::array && inst.as<Allocation>().contents;
    const bool is_short_atomic = is_access(inst.op) && has_effect(inst.op, atomic) &&
                                 bit_width(accessed_type(function, inst).scalar) == 16;
    version = std::max<u64>({version, first_version(inst.op),
                             is_table || is_short_atomic                    ? 4U
                             : std::ranges::any_of(inst.results, has_shape) ? 3U
                             : inst.fallback() != Fallback::none            ? 2U
                                                                            : 1U});
  });
  return version;
}

class Printer {
 public:
  Printer(const Function& function, SourceLines lines) : function_(function), lines_(lines) {}

  std::string run() {
    text_ =
        format("{} {}(", function_.is_called ? "function" : "kernel", in_quotes(function_.name));
    for (size_t i = 0; i < function_.params.size(); ++i) {
      text_ += i == 0 ? "" : ", ";
      print_param(function_.params[i], i);
    }
    text_ += ')';
    if (function_.is_called) {
      text_ += function_.is_noinline ? " noinline" : "";
    } else {
      print_launch();
    }
    print_location(function_.location);
    print_region(function_.body, 0);
    return text_ + "\n";
  }

 private:
  void print_launch() {
    if (const auto hints = function_.blocks) {
      text_ += " blocks";
      text_ += hints->planes == 0 ? "" : format(" planes {}", hints->planes);
      text_ += hints->stages == 0 ? "" : format(" stages {}", hints->stages);
    } else {
      const auto [x, y, z] = function_.cube;
      text_ += format(" cube({}, {}, {})", x, y, z);
    }
    text_ += function_.cluster_dim == 1 ? "" : format(" cluster {}", function_.cluster_dim);
    text_ += function_.target.empty() ? "" : " target " + in_quotes(function_.target);
    text_ += function_.contract ? " contract" : "";
    text_ += function_.fast_math ? " fast" : "";
    text_ += function_.small ? " small" : "";
    text_ += function_.distinct ? " distinct" : "";
    text_ += function_.grid_parameter == 0 ? "" : format(" grid {}", function_.grid_parameter);
  }

  void print_param(const Param& param, size_t index) {
    text_ += definitions({param.value});
    if (function_.type(param.value).is_reference()) {
      text_ += format(" {} align {}", access_names[size_t(param.access)], param.alignment);
    }
    if (param.position != index + 1) {
      text_ += format(" argument {}", param.position);
    }
  }

  std::string definitions(const Values& values) {
    std::string text;
    for (const Value value : values) {
      numbers_[value] = next_number_;
      text += format("{}%{}: {}", text.empty() ? "" : ", ", next_number_++,
                     to_string(function_.type(value)));
    }
    return text;
  }

  std::string operand(Value value) const {
    if (const auto bits = function_.bits(value)) {
      const Type type = function_.type(value);
      const std::string number = format_number(type.scalar, *bits);
      return type == Scalar::boolean ? number : number + ":" + to_string(type);
    }
    // Only IR that fails the verifier has a use without a definition.
    return numbers_.at(value) ? format("%{}", *numbers_.at(value)) : "%undefined";
  }

  void print_location(Location location) {
    if (lines_ == SourceLines::omit || location.line == 0) {
      return;
    }
    text_ += file_ == location.file ? " @" : " @" + in_quotes(location.file) + ":";
    text_ += std::to_string(location.line);
    file_ = location.file;
  }

  void print_inst(const Inst& inst, size_t depth) {
    for (const Value result : inst.results) {
      if (const auto note = function_.notes.find(result); note != function_.notes.end()) {
        text_ += format("{:{}}// {}\n", "", 2 * depth, note->second);
      }
    }
    text_.append(2 * depth, ' ');
    if (!inst.results.empty()) {
      text_ += definitions(inst.results) + " = ";
    }
    text_ += info(inst.op).name;
    text_ += print_attribute(function_, inst, [this](Label label) {
      return labels_.try_emplace(label, labels_.size()).first->second;
    });
    for (size_t i = 0; i < inst.operands.size(); ++i) {
      text_ += (i == 0 ? " " : ", ") + operand(inst.operands[i]);
    }
    print_location(inst.location);
    for (size_t i = 0; i < inst.regions.size(); ++i) {
      if (i > 0) {
        text_ += inst.op == Op::loop ? " continuing" : " else";
      }
      print_region(inst.regions[i], depth);
    }
    text_ += '\n';
  }

  void print_region(const Region& region, size_t depth) {
    if (!region.args.empty()) {
      text_ += " (" + definitions(region.args) + ")";
    }
    text_ += " {\n";
    for (const Inst& inst : region.insts) {
      print_inst(inst, depth + 1);
    }
    text_.append(2 * depth, ' ');
    text_ += '}';
  }

  const Function& function_;
  SourceLines lines_;
  std::string text_;
  std::optional<std::string_view> file_;
  ValueMap<std::optional<u32>> numbers_;
  u32 next_number_ = 0;
  std::map<Label, size_t> labels_;
};

}  // namespace

std::string print(const Function& function, SourceLines lines) {
  std::string text = format("kir {}\n", version_for(function)) + Printer(function, lines).run();
  for (const Function& called : function.functions) {
    text += Printer(called, lines).run();
  }
  return text;
}

}  // namespace kiln::ir
