#include "frontend/recorder.hpp"

#include <algorithm>
#include <atomic>
#include <map>

#include "core/format.hpp"
#include "core/settings.hpp"
#include "frontend/calls/recorded_functions.hpp"
#include "frontend/calls/stack_room.hpp"
#include "frontend/tidy.hpp"
#include "ir/analyses/reference.hpp"
#include "ir/calls/calls.hpp"
#include "ir/checks/verifier.hpp"
#include "kiln/core/error.hpp"

namespace kiln::detail {
namespace {

/// Checks the nesting depth of the finished IR. `open` cannot: each else_if nests in the one before
/// it, though its block opens at the same depth.
void require_shallow(const ir::Region& region, unsigned depth) {
  for (const ir::Inst& inst : region.insts) {
    for (const ir::Region& nested : inst.regions) {
      if (depth >= ir::max_nesting) {
        fail_at(inst.location, format("blocks are nested more than {} deep, counting each else_if. "
                                      "Use switch_.",
                                      ir::max_nesting));
      }
      require_shallow(nested, depth + 1);
    }
  }
}

thread_local Recorder* current = nullptr;
std::atomic<u64> recordings_started = 0;

/// What follows a jump in the same block never runs.
void drop_after_jump(ir::Region& region) {
  const auto jump = std::ranges::find_if(
      region.insts, [](const ir::Inst& inst) { return ir::is_terminator(inst.op); });
  if (jump != region.insts.end()) {
    region.insts.erase(std::next(jump), region.insts.end());
  }
}

}  // namespace

Recorder::Recorder(const KernelDefinition& kernel, const Specialization& variant)
    : variant_(variant),
      options_(kernel.options),
      most_instructions_(
          number_setting("KILN_MAX_INSTRUCTIONS", 1, u64{1} << 30).value_or(500'000)),
      serial_(++recordings_started),
      outer_(current),
      functions_(std::make_shared<RecordedFunctions>()) {
  move_to(kernel.where);
  function_.name = kernel.name;
  function_.location = location_;
  if (variant.is_of_blocks()) {
    function_.blocks = variant.hints;
  } else {
    function_.cube = variant.cube;
  }
  function_.cluster_dim = options_.cluster;
  function_.contract = options_.contract || options_.fast_math;
  function_.fast_math = options_.fast_math;
  function_.small = variant.small;
  function_.distinct = variant.distinct;
  if (options_.cluster < 1 || options_.cluster > ir::max_cluster_dim) {
    fail(
        format("a cluster has from 1 to {} cubes, not {}.", ir::max_cluster_dim, options_.cluster));
  }
  if (options_.cluster > 1 && variant.has_buffer_grid) {
    fail("a kernel with clusters cannot read its grid from a buffer.");
  }
  open(function_.body);
  declare_parameters(kernel.params);
  if (variant.has_buffer_grid) {
    const ir::Value counts =
        function_.add_parameter_value(ir::Type(Scalar::u32).in(ir::Space::global));
    function_.params.push_back(
        {counts, u32(kernel.params.size() + 1), ir::Access::in, sizeof(u32)});
    function_.grid_parameter = u32(function_.params.size());
  }
  current = this;
}

Recorder::Recorder(Recorder& caller, const FunctionCall& call,
                   std::function<Entry(Recorder&, Handle)> import)
    : variant_(caller.variant_),
      choices_({caller.choices_.back()}),
      options_(caller.options_),
      most_instructions_(caller.most_instructions_),
      serial_(++recordings_started),
      outer_(current),
      functions_(caller.functions_),
      import_(std::move(import)),
      // No block here has the number of one of the caller's.
      blocks_opened_(caller.blocks_opened_) {
  static_cast<ir::Header&>(function_) = ir::header_of_function(caller.function_);
  move_to(call.where);
  function_.name = call.name;
  function_.location = location_;
  function_.is_noinline = call.noinline;
  open(function_.body);
  current = this;
}

Recorder::~Recorder() {
  current = outer_;
}

void Recorder::declare_parameters(std::span<const ParamInfo> params) {
  parameters_.resize(params.size());
  for (size_t i = 0; i < params.size(); ++i) {
    const bool is_buffer = params[i].is_memory();
    if (is_buffer || params[i].kind == ParamKind::scalar) {
      const ArgumentFacts& facts = variant_.arguments[i];
      const ir::Value value = function_.add_parameter_value(
          ir::Type(facts.type).in(is_buffer ? ir::Space::global : ir::Space::none));
      function_.params.push_back(
          {value, u32(i + 1), ir::Access(params[i].access), facts.alignment});
      parameters_[i] = remember(value);
      if (params[i].kind == ParamKind::tensor) {
        entries_.back().layout = std::make_shared<TensorLayout>(declare_layout(facts, u32(i + 1)));
      }
    }
  }
}

std::string Recorder::TensorLayout::subject() const {
  return position == 0 ? format("a tensor of rank {}", axes.size())
                       : format("argument {}, a tensor of rank {},", position, axes.size());
}

/// The offset, then each axis's extent and stride, in the order that `launch` passes them.
Recorder::TensorLayout Recorder::declare_layout(const ArgumentFacts& facts, u32 position) {
  // In a small launch they are 32 bits wide, which tells the compiler their range.
  const auto declare = [&] {
    const ir::Value value =
        function_.add_parameter_value(variant_.small ? Scalar::i32 : Scalar::i64);
    function_.params.push_back({value, position});
    return variant_.small ? builder().cast(value, Scalar::i64) : value;
  };
  TensorLayout layout{declare(), {}, ir::TensorRows(facts.has_aligned_rows), position};
  for (unsigned axis = 0; axis < facts.rank; ++axis) {
    const ir::Value extent = declare();
    layout.axes.push_back(
        {extent, (facts.unit_strides >> axis & 1) != 0 ? builder().index(1) : declare()});
  }
  return layout;
}

Recorder& Recorder::at(Where where) {
  if (current == nullptr) {
    fail_at(location_of(where), "device values and operations exist only inside a kernel's body.");
  }
  if (!current->pending_failure_.empty()) {
    throw UsageError(current->pending_failure_);
  }
  current->move_to(where);
  if (current->function_.instructions_added() > current->most_instructions_) {
    current->fail_for_length();
  }
  if (is_stack_nearly_full()) {
    current->fail_for_depth("the host's stack is nearly full");
  }
  return *current;
}

/// Fails for a kernel that is too long. The IR does not show the host loop that caused it, so this
/// names the first source line that is often repeated.
void Recorder::fail_for_length() {
  std::map<std::pair<const char*, u32>, u64> counts;
  std::vector<Location> lines;
  u64 most = 0;
  ir::walk(function_.body, [&](const ir::Inst& inst) {
    const u64 count = ++counts[{inst.location.file.data(), inst.location.line}];
    most = std::max(most, count);
    if (count == 1) {
      lines.push_back(inst.location);
    }
  });
  const auto count_of = [&](Location line) { return counts[{line.file.data(), line.line}]; };
  location_ =
      *std::ranges::find_if(lines, [&](Location line) { return count_of(line) >= most / 64; });
  fail(
      format("the host loop around this line is unrolled to more than {} instructions, {} of them "
             "from here. Use range() for a loop on the device, or raise KILN_MAX_INSTRUCTIONS.",
             most_instructions_, count_of(location_)));
}

void Recorder::fail_for_depth(std::string_view sign) const {
  fail(
      format("{}, inside '{}'. If a helper calls itself there, that recursion never ends: the host "
             "runs both "
             "sides of every device condition. Use while_ with a stack in a local array, or end it "
             "on a host number.",
             sign, last_where_.function_name()));
}

Recorder* Recorder::active() noexcept {
  return current;
}

Recorder* Recorder::owner(Handle handle) noexcept {
  return current != nullptr && current->serial_ == handle.recording ? current : nullptr;
}

void Recorder::move_to(Where where) {
  if (where.line() == 0 || (!blocks_.empty() && blocks_.back().keeps_line)) {
    return;
  }
  if (where.file_name() != uninterned_file_) {
    uninterned_file_ = where.file_name();
    location_.file = intern_file(where.file_name());
  }
  location_.line = where.line();
  last_where_ = where;
}

ir::Function Recorder::finish() {
  at({});
  if (blocks_.size() != 1) {
    fail("a block was left open. An exception must not be caught across if_, while_ or range.");
  }
  require_shallow(function_.body, 0);
  drop_after_jump(function_.body);
  builder().finish(ir::Op::exit);
  drop_unused_loads(function_);
  warn_of_empty_branches(function_);
  if (const auto violation = ir::verify(function_)) {
    location_ = violation->inst != nullptr ? violation->inst->location : function_.location;
    fail(violation->message + ".");
  }
  if (!function_.is_called) {
    functions_->move_into(function_);
  }
  return std::move(function_);
}

void Recorder::fail(std::string_view message) const {
  fail_at(location_, format("in {} '{}', {}", function_.is_called ? "function" : "kernel",
                            function_.name, message));
}

void Recorder::fail_later(std::string_view message, Where where) {
  if (pending_failure_.empty()) {
    pending_failure_ =
        message_at(location_of(where), format("in kernel '{}', {}", function_.name, message));
  }
}

ir::Builder Recorder::builder() {
  ir::Region& region = *blocks_.back().region;
  ir::Builder builder(function_, region, region.insts.end(), location_);
  builder.folds = false;
  return builder;
}

ir::Builder Recorder::folding_builder() {
  ir::Builder folding = builder();
  folding.folds = true;
  return folding;
}

void Recorder::add_where(ir::Value mask, ir::Op op, const ir::Values& operands,
                         const ir::Attribute& attribute) {
  if (function_.bits(mask) == 1) {
    add(op, operands, {}, attribute);
    return;
  }
  builder().when(mask, [&](ir::Builder& inside) {
    require_well_typed(inside.add(op, operands, {}, attribute));
  });
}

ir::Inst& Recorder::add(ir::Op op, ir::Values operands, const std::vector<ir::Type>& results,
                        const ir::Attribute& attribute) {
  ir::Inst& inst = builder().add(op, std::move(operands), results, attribute);
  require_well_typed(inst);
  return inst;
}

void Recorder::require_well_typed(const ir::Inst& inst) const {
  if (const auto problem = ir::check_types(function_, inst)) {
    fail(*problem + ".");
  }
}

ir::Value Recorder::checked(FaultKind kind, ir::Value reference, ir::Value index, ir::Value size,
                            ir::Value mask) {
  ir::Builder here = builder();
  mask = mask ? mask : here.boolean(true);
  if (!options_.checked) {
    return mask;
  }
  size = size ? size : here.make(ir::Op::length, {reference});
  return here.make(ir::Op::check, {reference, index, size, mask}, ir::BoundsCheck{kind});
}

ir::Value Recorder::checked_condition(ir::Value condition, std::string text) {
  ir::Builder here = builder();
  if (!options_.checked || function_.bits(condition) == 1) {
    return here.boolean(true);
  }
  here.add(ir::Op::fail, {here.negate(condition)}, {}, function_.add_text(std::move(text)));
  return condition;
}

ir::Value Recorder::checked_position(ir::Value index, u32 count, std::string_view whole) {
  if (const auto known = function_.integer(index); known && (*known < 0 || *known >= count)) {
    fail(format("{} of {} has no index {}.", whole, count, i64(*known)));
  }
  ir::Builder here = folding_builder();
  return checked_condition(
      here.make(ir::Op::lt, {here.cast(index, Scalar::u64), here.integer(Scalar::u64, count)}),
      format("an index is outside {} of {}", whole, count));
}

ir::Type Recorder::resolve(const TypePattern& pattern) const {
  const auto type = choices_.back().resolve(pattern);
  if (!type) {
    fail(
        format("no parameter chooses the type {0}. Use the marker of a parameter that the kernel "
               "has, add a parameter such as In<{0}>, or make a Choice<{0}> first.",
               to_string(pattern)));
  }
  return *type;
}

Handle Recorder::remember(Entry entry) {
  entry.block = blocks_.back().id;
  entry.made_at = location_;
  entry.is_imported = false;
  const bool is_variable = bool(entry.variable);
  entries_.push_back(std::move(entry));
  return {serial_, u32(entries_.size() - 1), is_variable};
}

Handle Recorder::own(Handle handle) {
  if (handle.recording == serial_) {
    return handle;
  }
  if (!import_) {
    fail(
        "a value from another kernel, or from an earlier recording of this one, is used, or one "
        "from a device function that is not its result.");
  }
  const std::pair key(handle.recording, handle.entry);
  if (!imports_.contains(key)) {
    imports_[key] = remember(import_(*this, handle));
    entries_.back().block = blocks_.front().id;
    entries_.back().is_imported = true;
  }
  return imports_[key];
}

ir::Value Recorder::value(Handle handle) {
  const Entry& found = entry(handle);
  if (found.either) {
    fail(
        "a view that select has chosen is used for more than its elements, slices and size. Use "
        "each under an if_ of its own.");
  }
  if (found.span) {
    fail("a local array of structs is used for more than its elements, slices and size.");
  }
  return found.value;
}

const Recorder::TensorLayout& Recorder::tensor(Handle handle) {
  if (!entry(handle).layout) {
    value(handle);
  }
  return *entry(handle).layout;
}

ir::Value Recorder::table(ir::Type element, std::string_view bytes, Location declared_at) {
  const ir::Type type = element.in(ir::Space::constant);
  for (const ir::Value known : tables_) {
    if (function_.type(known) == type &&
        ir::table_bytes(function_, *function_.definition(known)) == bytes) {
      return known;
    }
  }
  ir::Builder top = builder();
  top.location = declared_at;
  const ir::Allocation contents = {
      bytes.size() / size_of(element.element()), {}, function_.add_text(std::string(bytes))};
  return tables_.emplace_back(top.declare(ir::Op::array, type, contents));
}

Recorder::Entry& Recorder::entry(Handle handle) {
  Entry& found = entries_.at(own(handle).entry);
  if (!std::ranges::binary_search(blocks_, found.block, {}, &Block::id)) {
    fail(
        format("a {} from line {} is used after its block has ended. To carry a value out of a "
               "block, assign a Var that was declared before it.",
               handle.is_variable ? "Var" : "value", found.made_at.line));
  }
  return found;
}

void Recorder::open(ir::Region& region, ir::Inst* loop) {
  if (blocks_.size() > ir::max_nesting) {
    fail_for_depth(format("blocks are nested more than {} deep", ir::max_nesting));
  }
  blocks_.push_back({&region, ++blocks_opened_, loop, location_});
  if (blocks_.size() > 1) {
    const Block& outer = blocks_[blocks_.size() - 2];
    blocks_.back().keeps_line = outer.keeps_line;
    blocks_.back().element_function = outer.element_function;
  }
  if (loop != nullptr) {
    allocator_.open_loop();
  }
}

void Recorder::open_element_function(ir::Region& region, bool is_kilns_own) {
  open(region);
  blocks_.back().keeps_line = is_kilns_own;
  blocks_.back().element_function = blocks_.back().id;
}

void Recorder::close(ir::Values results) {
  const Block block = blocks_.back();
  drop_after_jump(*block.region);
  if (block.loop != nullptr) {
    builder().finish(ir::Op::continue_, {}, block.loop->label());
    allocator_.close_loop();
  } else {
    builder().finish(ir::Op::yield, std::move(results));
  }
  blocks_.pop_back();
}

}  // namespace kiln::detail
