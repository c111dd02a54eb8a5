#include <unordered_map>

#include "core/format.hpp"
#include "ir/calls/calls.hpp"
#include "ir/checks/verifier.hpp"
#include "ir/text/attribute_text.hpp"
#include "ir/text/text.hpp"

namespace kiln::ir {
namespace {

constexpr u64 max_u32 = 0xffffffff;

class Parser {
 public:
  Parser(std::string_view text, std::string_view path) : in_(text, path) {}

  Function run() {
    parse_version();
    in_.expect_word("kernel");
    Function kernel = parse_function(nullptr);
    while (version_ >= 4 && in_.accept_word("function")) {
      kernel.functions.push_back(parse_function(&kernel));
    }
    if (!in_.at_end()) {
      in_.fail_expecting("the end of the file");
    }
    return kernel;
  }

 private:
  using Definition = std::pair<std::string_view, Type>;

  void parse_version() {
    in_.skip_empty_lines();
    if (!in_.accept_word("kir")) {
      in_.fail_expecting(format("the format's version, 'kir {}'", text_version));
    }
    version_ = in_.number();
    if (version_ == 0 || version_ > text_version) {
      in_.fail(format("the file has format version {}, and this Kiln reads up to version {}.",
                      version_, text_version));
    }
    in_.expect_line_end();
  }

  /// A kernel, or a device function of `kernel`.
  Function parse_function(const Function* kernel) {
    const Location header = in_.here();
    function_ = Function();
    values_.clear();
    labels_.clear();
    file_ = header.file;
    if (kernel != nullptr) {
      static_cast<Header&>(function_) = header_of_function(*kernel);
    }
    parse_header();
    parse_region(function_.body, 0);
    in_.expect_line_end();
    if (const auto violation = verify(function_)) {
      fail_at(violation->inst != nullptr ? places_.at(violation->inst) : header,
              violation->message + ".");
    }
    return std::move(function_);
  }

  void parse_header() {
    function_.name = in_.string();
    in_.expect('(');
    if (in_.peek() != ')') {
      do {
        in_.skip_empty_lines();
        parse_param();
      } while (in_.accept(','));
    }
    in_.expect(')');
    if (function_.is_called) {
      function_.is_noinline = in_.accept_word("noinline");
    } else {
      parse_launch();
    }
    function_.location = parse_location();
  }

  void parse_launch() {
    parse_cube();
    function_.cluster_dim = in_.accept_word("cluster") ? u32(in_.number(max_u32)) : 1;
    if (in_.accept_word("target")) {
      function_.target = in_.string();
    }
    function_.contract = in_.accept_word("contract");
    function_.fast_math = in_.accept_word("fast");
    function_.small = in_.accept_word("small");
    function_.distinct = in_.accept_word("distinct");
    function_.grid_parameter = in_.accept_word("grid") ? u32(in_.number(max_u32)) : 0;
  }

  void parse_cube() {
    if (version_ >= 3 && in_.accept_word("blocks")) {
      const auto hint = [&](std::string_view name, u32 most) {
        return in_.accept_word(name) ? u32(in_.number(most)) : 0;
      };
      function_.blocks = {hint("planes", BlockHints::max_planes),
                          hint("stages", BlockHints::max_stages)};
      return;
    }
    in_.expect_word("cube");
    for (size_t axis = 0; axis < 3; ++axis) {
      in_.expect(axis == 0 ? '(' : ',');
      function_.cube.at(axis) = u32(in_.number(max_u32));
    }
    in_.expect(')');
  }

  /// A number, a line or a block.
  Type parse_held_type() {
    Type type = parse_element(in_);
    for (size_t axis = 0; version_ >= 3 && in_.accept('['); ++axis) {
      const u64 side = in_.number(BlockShape::max_count);
      if (axis == BlockShape::max_rank || side == 0 || type.is_line() ||
          type.shape.count() * side > BlockShape::max_count) {
        in_.fail("a block has 1 to 4 axes, and 1 to 2^28 numbers.");
      }
      type.shape.sides.at(axis) = u32(side);
      in_.expect(']');
    }
    return type;
  }

  void parse_param() {
    const auto [name, type] = parse_definition();
    Param param{function_.add_parameter_value(type), u32(function_.params.size() + 1)};
    bind(name, param.value);
    if (function_.type(param.value).is_reference()) {
      param.access = Access(in_.one_of(access_names));
      in_.expect_word("align");
      param.alignment = u32(in_.number(max_u32));
    }
    if (in_.accept_word("argument")) {
      param.position = u32(in_.number(max_u32));
    }
    function_.params.push_back(param);
  }

  Type parse_type() {
    if (!in_.accept_word("ref")) {
      return parse_held_type();
    }
    in_.expect('<');
    const auto space = Space(1 + in_.one_of(std::span(space_names).subspan(1)));
    const bool atomic = in_.accept_word("atomic");
    Type type = parse_held_type().in(space);
    type.atomic = atomic;
    in_.expect('>');
    return type;
  }

  Definition parse_definition() {
    in_.expect('%');
    const std::string_view name = in_.word("a value's name");
    in_.expect(':');
    return {name, parse_type()};
  }

  std::vector<Definition> parse_definitions() {
    std::vector<Definition> all;
    do {
      all.push_back(parse_definition());
    } while (in_.accept(','));
    return all;
  }

  void bind(std::string_view name, Value value) {
    if (!values_.emplace(name, value).second) {
      in_.fail(format("%{} is defined twice.", name));
    }
  }

  void define(const std::vector<Definition>& all, Definitions& list) {
    for (const auto& [name, type] : all) {
      bind(name, list.add(type));
    }
  }

  Value parse_operand() {
    if (in_.accept('%')) {
      const std::string_view name = in_.word("a value's name");
      if (!values_.contains(name)) {
        in_.fail(format("%{} is not defined.", name));
      }
      return values_[name];
    }
    const std::string_view text = in_.word("an operand");
    Type type = Scalar::boolean;
    if (in_.accept(':')) {
      type = parse_held_type();
    } else if (text != "true" && text != "false") {
      in_.fail(format("'{}' is not an operand. Write %name, or a constant such as 1:i32.", text));
    }
    const auto bits = parse_number(type.scalar, text);
    if (!bits) {
      in_.fail(format("'{}' is not a number of type {}.", text, to_string(type)));
    }
    return function_.constant(type, *bits);
  }

  Label label(std::string_view name) {
    if (!labels_.contains(name)) {
      labels_[name] = function_.new_label();
    }
    return labels_[name];
  }

  Location parse_location() {
    if (!in_.accept('@')) {
      return in_.here();
    }
    if (in_.peek() == '"') {
      file_ = intern_file(in_.string());
      in_.expect(':');
    }
    return {file_, u32(in_.number(max_u32))};
  }

  void parse_inst(Region& region, unsigned depth) {
    const Location place = in_.here();
    std::vector<Definition> results;
    if (in_.peek() == '%') {
      results = parse_definitions();
      in_.expect('=');
    }
    const std::string_view name = in_.word("an op or '}'");
    const auto op = op_named(name);
    if (!op) {
      in_.fail(format("'{}' is not an op.", name));
    }
    if (first_version(*op) > version_) {
      in_.fail(format("'{}' needs format version {}, and the file has {}.", name,
                      first_version(*op), version_));
    }
    Inst& inst = function_.insert(region, region.insts.end(), *op);
    places_[&inst] = place;
    define(results, inst.results);
    parse_attribute(in_, function_, inst, [this](std::string_view loop) { return label(loop); });
    if (std::string_view("@({\n").find(in_.peek()) == std::string_view::npos) {
      do {
        inst.operands.push_back(parse_operand());
      } while (in_.accept(','));
    }
    inst.location = parse_location();
    if (is_branch(inst.op) || is_loop(inst.op) || is_block_function(inst.op)) {
      do {
        parse_region(inst.add_region(), depth + 1);
      } while (in_.accept_word(inst.op == Op::loop ? "continuing" : "else"));
    }
    in_.expect_line_end();
  }

  void parse_region(Region& region, unsigned depth) {
    if (depth > max_nesting) {
      in_.fail(format("regions are nested more than {} deep.", max_nesting));
    }
    if (depth > 0 && in_.accept('(')) {
      define(parse_definitions(), region.args);
      in_.expect(')');
    }
    in_.expect('{');
    in_.expect_line_end();
    while (!in_.accept('}')) {
      parse_inst(region, depth);
    }
  }

  Scanner in_;
  Function function_;
  u64 version_ = 0;
  std::string_view file_ = in_.here().file;
  std::unordered_map<std::string_view, Value> values_;
  std::unordered_map<std::string_view, Label> labels_;
  std::unordered_map<const Inst*, Location> places_;
};

}  // namespace

Function parse(std::string_view text, std::string_view path) {
  return Parser(text, path).run();
}

}  // namespace kiln::ir
