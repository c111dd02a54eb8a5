#include "frontend/kernel_state.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "core/diagnostics/log.hpp"
#include "core/format.hpp"
#include "core/hash.hpp"
#include "core/scalar.hpp"
#include "core/settings.hpp"
#include "frontend/modules/routines.hpp"
#include "frontend/recorder.hpp"
#include "ir/blocks/blocks.hpp"
#include "ir/text/text.hpp"
#include "runtime/jit/compile.hpp"

namespace kiln::detail {
namespace {

struct Registry {
  std::mutex mutex;
  /// Each kernel, with its number in the order of construction.
  std::unordered_map<KernelState*, u64> kernels;
  u64 made = 0;
};

/// Never destroyed, since kernels are static objects.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

std::string_view line_at(std::string_view text, size_t position) {
  const size_t start = text.rfind('\n', position - 1) + 1;
  const std::string_view line = text.substr(start, text.find('\n', position) - start);
  return line.substr(std::min(line.find_first_not_of(' '), line.size()));
}

}  // namespace

KernelState::KernelState(std::string name, std::vector<ParamInfo> params, Location location,
                         Record record, std::function<void()> run)
    : Launchable(std::move(name), std::move(params)),
      location_{intern_file(location.file), location.line},
      record_(std::move(record)),
      run_(std::move(run)) {
  if (params_.size() > max_parameters) {
    fail_at(location_, format("kernel '{}' has {} parameters, and the most is {}.", name_,
                              params_.size(), max_parameters));
  }
  const std::scoped_lock lock(registry().mutex);
  registry().kernels[this] = registry().made++;
}

KernelState::~KernelState() {
  const std::scoped_lock lock(registry().mutex);
  registry().kernels.erase(this);
}

ir::Function KernelState::record(const Specialization& variant) const {
  const Transcriber suspended(nullptr);
  return record_(variant);
}

bool KernelState::has_only_blocks(Specialization variant) const {
  variant.cube = {};
  try {
    return contains(record(variant).body,
                    [](const ir::Inst& inst) { return ir::is_block_op(inst.op); });
  } catch (const UsageError&) {
    // It asks for its units, or has a mistake that the real recording will report.
    return false;
  }
}

size_t KernelState::hash(const Specialization& variant) const {
  // On the stack and uninitialised, since every launch comes here.
  std::array<u64, 2 + 2 * max_parameters> words;
  size_t count = 0;
  words[count++] = u64{variant.cube[0]} << 32 | variant.cube[1];
  words[count++] = u64{variant.cube[2]} << 32 | variant.hints.planes << 16 |
                   variant.hints.stages << 8 | u64(variant.small) << 1 | u64(variant.distinct);
  for (size_t i = 0; i < params_.size(); ++i) {
    const ArgumentFacts& facts = variant.arguments[i];
    words[count++] = u64(facts.has_aligned_rows) << 40 | u64(facts.rank) << 32 |
                     u64(facts.unit_strides) << 24 | u64(facts.type.scalar) << 16 |
                     u64(facts.type.width) << 8 | facts.alignment;
    words[count++] = facts.object != nullptr ? params_[i].object->hash(facts.object) : facts.bits;
  }
  return hash_bytes(words.data(), count * sizeof(u64));
}

std::optional<KernelState::Difference> KernelState::difference(const Specialization& a,
                                                               const Specialization& b) const {
  for (size_t i = 0; i < params_.size(); ++i) {
    const ArgumentFacts& x = a.arguments[i];
    const ArgumentFacts& y = b.arguments[i];
    const bool same_value =
        x.bits == y.bits && (x.object == nullptr || params_[i].object->equal(x.object, y.object));
    const char* what = x.type != y.type                           ? "the type"
                       : !same_value                              ? "the value"
                       : x.rank != y.rank                         ? "the rank"
                       : x.unit_strides != y.unit_strides         ? "the unit strides"
                       : x.alignment != y.alignment               ? "the alignment"
                       : x.has_aligned_rows != y.has_aligned_rows ? "the alignment of the rows"
                                                                  : nullptr;
    if (what != nullptr) {
      return Difference{what, i + 1};
    }
  }
  const char* what = a.cube != b.cube                         ? "the cube's shape"
                     : a.hints != b.hints                     ? "the hints"
                     : a.has_buffer_grid != b.has_buffer_grid ? "whether its grid is in a buffer"
                     : a.small != b.small       ? "whether a size or the grid reaches 2^31"
                     : a.distinct != b.distinct ? "whether a written argument overlaps another"
                                                : nullptr;
  return what != nullptr ? std::optional(Difference{what}) : std::nullopt;
}

template <class Test>
KernelState::Held KernelState::find(const Request& request, const Test& test) {
  const Held* latest = nullptr;
  for (auto [it, end] = variants_.equal_range(request.hash); it != end; ++it) {
    const Variant& variant = *it->second;
    if ((latest == nullptr || variant.last_launch > (*latest)->last_launch) &&
        test(variant.transcript) && variant.device == &request.device &&
        !difference(variant.facts, request.facts)) {
      latest = &it->second;
    }
  }
  if (latest == nullptr) {
    return nullptr;
  }
  (*latest)->last_launch = ++launches_;
  return *latest;
}

void KernelState::explain_new_variant(const Request& request,
                                      const std::optional<Mismatch>& mismatch) {
  constexpr u64 worth_a_warning = 32;
  std::string cause = "the device";
  bool is_number = false;
  if (mismatch) {
    const auto& [where, number] = *mismatch;
    cause = format("{} at {}:{}",
                   number ? "the host's number " + format_number(number->type, number->bits)
                          : "what its body records",
                   where.file_name(), where.line());
    is_number = true;
  } else if (newest_->device == &request.device) {
    const Difference found =
        difference(newest_->facts, request.facts).value_or(Difference{"what its body records"});
    cause =
        found.argument == 0 ? found.what : format("{} of argument {}", found.what, found.argument);
    is_number = found.argument != 0 && params_[found.argument - 1].kind == ParamKind::constant;
  }
  write_log(LogLevel::info,
            format("kernel '{}' needs variant {}, which differs from the last in {}.", name_,
                   variants_made_ + 1, cause));
  changed_numbers_ = is_number ? changed_numbers_ + 1 : 0;
  if (changed_numbers_ == worth_a_warning) {
    write_log(LogLevel::warn,
              format("kernel '{}' has been compiled {} times in a row, now for {}. Pass a number "
                     "that keeps changing as a Val.",
                     name_, worth_a_warning, cause));
  }
}

KernelState::Held KernelState::add(const Request& request, Transcript transcript,
                                   const std::optional<Mismatch>& mismatch) {
  if (newest_) {
    explain_new_variant(request, mismatch);
  }
  const Held added = std::make_shared<Variant>();
  added->device = &request.device;
  added->facts = request.facts;
  added->arguments.assign(request.facts.arguments.begin(), request.facts.arguments.end());
  added->facts.arguments = added->arguments;
  for (size_t i = 0; i < params_.size(); ++i) {
    if (const void*& object = added->arguments[i].object) {
      object = added->objects.emplace_back(params_[i].object->copy(object)).get();
    }
  }
  added->transcript = std::move(transcript);
  added->last_launch = ++launches_;
  if (variants_.size() == most_variants) {
    variants_.erase(std::ranges::min_element(
        variants_, {}, [](const auto& each) { return each.second->last_launch; }));
  }
  variants_.emplace(request.hash, added);
  ++variants_made_;
  return newest_ = added;
}

void KernelState::load(Variant& variant, const Request& request, ir::Function function) const {
  variant.ignores_units =
      !request.facts.is_of_blocks() && ir::uses_blocks(function) && has_only_blocks(request.facts);
  const size_t modules = loaded_modules();
  if (const auto found = find_loaded(*this, request.device, request.facts)) {
    variant.program = found->program;
    variant.assumed = found->assumed;
  } else {
    variant.program =
        jit::load(std::move(function), *request.facts.target, request.device.driver());
  }
  if (!variant.program) {
    variant.missed_among = modules + 1;
    throw_missing(*this, request.device, request.facts, request.caller);
  }
  variant.ready = true;
}

void KernelState::refuse_known_miss(const Variant& variant, const Request& request) const {
  if (variant.missed_among == loaded_modules() + 1) {
    throw_missing(*this, request.device, request.facts, request.caller);
  }
}

KernelState::Held KernelState::follow(const Request& request, std::optional<Mismatch>& mismatch) {
  struct {
    const Request& request;
    Held variant;
  } search = {request, nullptr};
  const auto find_with = [this, &search](size_t call, u64 hash) {
    const std::scoped_lock lock(mutex_);
    search.variant = find(search.request, [&](const Transcript& other) {
      return call < other.hashes.size() && other.hashes[call] == hash;
    });
    return search.variant ? &search.variant->transcript : nullptr;
  };
  {
    const std::scoped_lock lock(mutex_);
    search.variant = find(request, [](const Transcript&) { return true; });
  }
  if (!search.variant) {
    return nullptr;
  }
  Transcriber transcriber(request.facts, search.variant->transcript, find_with);
  try {
    run_();
  } catch (const Transcriber::MissingResult&) {  // NOLINT(bugprone-empty-catch): see `finish`.
  }
  mismatch = transcriber.finish();
  return mismatch ? nullptr : search.variant;
}

KernelState::Held KernelState::record_anew(const Request& request,
                                           const std::optional<Mismatch>& mismatch) {
  Transcript transcript;
  std::optional<Transcriber> transcriber(std::in_place, &transcript);
  ir::Function function = record_(request.facts);
  transcriber->finish();
  transcriber.reset();

  std::unique_lock lock(mutex_);
  Held variant = find(request, [&](const Transcript& other) {
    return other.hashes.back() == transcript.hashes.back();
  });
  variant = variant ? variant : add(request, std::move(transcript), mismatch);
  lock.unlock();
  // Only the threads that want this variant wait for it. If it throws, the next launch tries again.
  const std::scoped_lock compiling(variant->compiling);
  if (!variant->ready) {
    load(*variant, request, std::move(function));
  }
  return variant;
}

KernelState::Held KernelState::find_by_facts(const Request& request) {
  std::unique_lock lock(mutex_);
  Held variant = find(request, [](const Transcript&) { return true; });
  variant = variant ? variant : add(request, {}, {});
  lock.unlock();
  if (variant->ready) {
    if (!variant->recorded_text.empty()) {
      compare_with_new_recording(*variant, request.facts);
    }
    return variant;
  }
  refuse_known_miss(*variant, request);
  const std::scoped_lock compiling(variant->compiling);
  if (!variant->ready) {
    ir::Function function = record(request.facts);
    if (switch_setting("KILN_RERECORD", request.device.driver().interprets())) {
      variant->recorded_text = ir::print(function);
    }
    load(*variant, request, std::move(function));
  }
  return variant;
}

void KernelState::compare_with_new_recording(const Variant& variant,
                                             const Specialization& facts) const {
  const std::string& first = variant.recorded_text;
  const std::string now = ir::print(record(facts));
  if (now != first) {
    const size_t position = std::ranges::mismatch(first, now).in1 - first.begin();
    fail_at(location_,
            format("kernel '{}' records differently than when it was compiled: '{}' has become "
                   "'{}'. It reads host state that has changed, so remove "
                   "`.reads_host_state = false`.",
                   name_, line_at(first, position), line_at(now, position)));
  }
}

Launchable::Choice KernelState::choose(DeviceState& device, const Specialization& facts,
                                       Location caller) {
  const Request request = {device, facts, hash(facts), caller};
  std::optional<Mismatch> mismatch;
  Held variant = run_ ? follow(request, mismatch) : find_by_facts(request);
  if (variant && !variant->ready) {
    refuse_known_miss(*variant, request);
  }
  if (!variant || !variant->ready) {
    variant = record_anew(request, mismatch);
  }
  if (facts.is_covering && variant->ignores_units) {
    fail_at(caller, format("kernel '{}' works on blocks, so a grid that covers the work with units "
                           "would miss or repeat some of it. Use Grid::blocks(work, sides), with "
                           "the sides of the block that each cube makes.",
                           name_));
  }
  if (const RoutineBuild* build = RoutineBuild::on(device)) {
    build->keep(*this, facts);
  }
  return {variant->program, variant->assumed.empty() ? facts.arguments : variant->assumed};
}

std::vector<Specialization> KernelState::specializations() {
  const std::scoped_lock lock(mutex_);
  std::vector<Specialization> all;
  all.reserve(variants_.size());
  for (const auto& [key, variant] : variants_) {
    all.push_back(variant->facts);
  }
  return all;
}

std::shared_ptr<KernelState> define_kernel(const KernelDefinition& definition) {
  const auto record = [definition,
                       name = std::string(definition.name)](const Specialization& variant) {
    KernelDefinition named = definition;
    named.name = name;
    Recorder recorder(named, variant);
    definition.run(definition.closure.get());
    return recorder.finish();
  };
  std::function<void()> run;
  if (definition.options.reads_host_state) {
    run = [call = definition.run, closure = definition.closure] { call(closure.get()); };
  }
  return std::make_shared<KernelState>(
      std::string(definition.name), std::vector(definition.params.begin(), definition.params.end()),
      location_of(definition.where), record, run);
}

const std::string& kernel_name(const KernelState& kernel) {
  return kernel.name();
}

void launch(KernelState& kernel, const Queue& queue, const Grid& grid,
            std::span<const Argument> arguments) {
  bind_and_dispatch(kernel, queue, grid, arguments);
}

std::shared_ptr<KernelState> kernel_from_ir(ir::Function function) {
  const auto stored = std::make_shared<const ir::Function>(std::move(function));
  std::vector<ParamInfo> params;
  for (const ir::Param& param : stored->params) {
    const ir::Type type = stored->type(param.value);
    params.push_back({type.is_reference() ? ParamKind::buffer : ParamKind::scalar,
                      {type.scalar, -1, type.width},
                      Access(param.access)});
  }
  const auto record = [stored](const Specialization& variant) {
    const auto refuse = [&](std::string_view reason) {
      fail_at(stored->location, format("the IR of kernel '{}' {}.", stored->name, reason));
    };
    if (stored->blocks && !variant.is_of_blocks()) {
      refuse("is for a grid of blocks");
    }
    if (!stored->blocks && variant.cube != stored->cube) {
      refuse(format("is for cubes of {}x{}x{}", stored->cube[0], stored->cube[1], stored->cube[2]));
    }
    if (variant.has_buffer_grid) {
      refuse("cannot be given a grid from a buffer");
    }
    if (stored->small && !variant.small) {
      refuse("is marked 'small', and a buffer or the grid is too large for that");
    }
    if (stored->distinct && !variant.distinct) {
      refuse("is marked 'distinct', and a written buffer overlaps another");
    }
    for (size_t i = 0; i < stored->params.size(); ++i) {
      if (variant.arguments[i].alignment < stored->params[i].alignment) {
        refuse(format("needs argument {} aligned to {} bytes", i + 1, stored->params[i].alignment));
      }
    }
    return stored->clone();
  };
  return std::make_shared<KernelState>(stored->name, params, stored->location, record);
}

std::vector<KernelState*> live_kernels() {
  const std::scoped_lock lock(registry().mutex);
  std::map<u64, KernelState*> by_age;
  for (const auto& [kernel, age] : registry().kernels) {
    by_age[age] = kernel;
  }
  std::vector<KernelState*> kernels;
  kernels.reserve(by_age.size());
  for (const auto& [age, kernel] : by_age) {
    kernels.push_back(kernel);
  }
  return kernels;
}

}  // namespace kiln::detail
