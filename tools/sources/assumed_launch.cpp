#include "sources/assumed_launch.hpp"

#include <algorithm>

#include "arguments/words.hpp"
#include "frontend/building/stored_variant.hpp"
#include "kiln/runtime/tensor.hpp"
#include "sources/variant.hpp"

namespace kiln::cli {
namespace {

using detail::ParamKind;

/// Of the argument at this position, if it is a tensor.
u32 rank_of(const Words& given, size_t position) {
  std::optional<u32> own;
  u32 usual = 2;
  for (const std::string& word : given) {
    const size_t equals = word.find('=');
    const auto named = read_number(Scalar::u64, word.substr(0, equals));
    const auto rank = read_number(Scalar::u8, word.substr(equals + 1));
    if (!named || !rank || *rank > max_rank) {
      fail("--rank takes 0 to {} axes, or N=AXES for argument N, not '{}'.", max_rank, word);
    }
    usual = equals == word.npos ? u32(*rank) : usual;
    own = equals != word.npos && named == position ? u32(*rank) : own;
  }
  return own.value_or(usual);
}

}  // namespace

void check_alignment(const FactOptions& options) {
  if (const u32 bytes = options.alignment.value_or(16); !std::has_single_bit(bytes) || bytes > 16) {
    fail("--align takes 1, 2, 4, 8 or 16 bytes, not {}.", bytes);
  }
}

AssumedLaunch::AssumedLaunch(const Source& source, const detail::KernelState& kernel,
                             const KernelChoice& choice, const FactOptions& options,
                             const Target& target)
    : kernel_(kernel) {
  if (source.recorded() && (options.large || options.overlap || options.alignment)) {
    fail(
        "{} is recorded already, so --large, --overlap and --align cannot change it. Edit its "
        "'kernel' line.",
        choice.source);
  }
  variant_ = {.target = &target,
              .cube = choose_cube(choice, source, kernel, target),
              .small = !options.large && !options.buffer_grid,
              .distinct = !options.overlap,
              .markers = given_markers(choice, kernel),
              .has_buffer_grid = options.buffer_grid};
  assume_markers(variant_.markers, kernel, 4);
  std::vector<size_t> numbers;
  for (size_t i = 0; i < kernel.params().size(); ++i) {
    if (kernel.params()[i].kind == ParamKind::constant) {
      numbers.push_back(i + 1);
    }
  }
  constants_ = assign("--const", options.constants, numbers, "Const of a number");
  for (size_t i = 0; i < kernel.params().size(); ++i) {
    facts_.push_back(assume(i, options));
  }
  variant_.arguments = facts_;
  if (!choice.cube && !source.recorded() && kernel.has_only_blocks(variant_)) {
    variant_.cube = {};
  }
}

bool AssumedLaunch::assume_aligned_rows() {
  for (detail::ArgumentFacts& facts : facts_) {
    facts.has_aligned_rows = variant_.is_of_blocks() && variant_.target->backend != Backend::cpu &&
                             facts.rank > 0 && facts.alignment == 16;
  }
  return std::ranges::any_of(facts_, &detail::ArgumentFacts::has_aligned_rows);
}

void AssumedLaunch::assume_least() {
  detail::assume_least(kernel_.params(), variant_, facts_);
}

detail::ArgumentFacts AssumedLaunch::assume(size_t i, const FactOptions& options) {
  const detail::ParamInfo& param = kernel_.params()[i];
  const ElementType type = *variant_.markers.resolve(param.type);
  const u32 alignment = std::max(options.alignment.value_or(16), u32(size_of({type.scalar})));
  const u32 rank = rank_of(options.ranks, i + 1);
  switch (param.kind) {
    case ParamKind::scalar:
      return {.type = type};
    case ParamKind::buffer:
      return {.type = type, .alignment = alignment};
    case ParamKind::tensor:
      return {.type = type,
              .alignment = alignment,
              .rank = u8(rank),
              .unit_strides = u8((1U << rank) / 2)};
    case ParamKind::constant:
      return {.type = type, .bits = constant(i, type.scalar)};
    case ParamKind::constant_object:
      break;
  }
  objects_.push_back(default_object(kernel_, i));
  note(format("assuming a default-constructed value for {}.", describe_argument(kernel_, i)));
  return {.object = objects_.back().get()};
}

u64 AssumedLaunch::constant(size_t i, Scalar type) const {
  if (const auto given = constants_.find(i + 1); given != constants_.end()) {
    return argument_number(kernel_, i, type, given->second);
  }
  // Unlike 0, a 1 is valid as a size, a step and a divisor.
  const char* value = type == Scalar::boolean ? "false" : "1";
  note(format("assuming {} for {}. Choose with --const {}=VALUE.", value,
              describe_argument(kernel_, i), i + 1));
  return argument_number(kernel_, i, type, value);
}

}  // namespace kiln::cli
