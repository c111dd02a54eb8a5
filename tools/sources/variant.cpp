#include "sources/variant.hpp"

#include <set>

#include "arguments/words.hpp"

namespace kiln::cli {
namespace {

using detail::KernelState;
using detail::TypePattern;

/// The numbers of the markers of one kind. `number_in` gives a negative one for none.
std::vector<size_t> used_markers(const KernelState& kernel, int (*number_in)(const TypePattern&)) {
  std::set<size_t> numbers;
  for (const detail::ParamInfo& param : kernel.params()) {
    if (const int number = number_in(param.type); number >= 0) {
      numbers.insert(number);
    }
  }
  return {numbers.begin(), numbers.end()};
}

std::vector<size_t> type_markers(const KernelState& kernel) {
  return used_markers(kernel, [](const TypePattern& type) { return type.marker; });
}

std::vector<size_t> width_markers(const KernelState& kernel) {
  return used_markers(kernel, [](const TypePattern& type) { return -1 - type.width; });
}

std::string what_fits(Scalar type) {
  if (is_integer(type)) {
    return format("a whole number from {} to {}", i64(lowest(type)), u64(highest(type)));
  }
  return is_float(type) ? format("a number that {} holds", name_of(type)) : "true or false";
}

}  // namespace

std::array<u32, 3> choose_cube(const KernelChoice& choice, const Source& source,
                               const KernelState& kernel, const Target& target) {
  if (choice.cube ? *choice.cube == "blocks" : source.recorded() && source.recorded()->blocks) {
    return {};
  }
  Extent cube = std::min(256U, target.max_cube_dim);
  if (choice.cube) {
    cube = read_extent("--cube", *choice.cube);
  } else if (const auto& header = source.recorded()) {
    cube = {header->cube[0], header->cube[1], header->cube[2]};
  }
  const f64 units = f64(cube.x) * f64(cube.y) * f64(cube.z);
  if (units < 1 || units > target.max_cube_dim) {
    fail_at(kernel.location(),
            format("kernel '{}' cannot have cubes of {} units: {} allows 1 to {}.", kernel.name(),
                   units, target.name, target.max_cube_dim));
  }
  return {u32(cube.x), u32(cube.y), u32(cube.z)};
}

detail::Markers given_markers(const KernelChoice& choice, const KernelState& kernel) {
  detail::Markers markers;
  for (const auto& [n, text] : assign("--type", choice.types, type_markers(kernel), "Any marker")) {
    markers.scalars.at(n) = read_scalar("--type", text);
  }
  for (const auto& [n, text] :
       assign("--width", choice.widths, width_markers(kernel), "Lines marker")) {
    const auto width = read_number(Scalar::u8, text);
    if (!width || !is_line_width(*width)) {
      fail("--width: a line has 1, 2, 4, 8 or 16 lanes, not '{}'.", text);
    }
    markers.widths.at(n) = u8(*width);
  }
  return markers;
}

void assume_markers(detail::Markers& markers, const KernelState& kernel, u8 width) {
  for (const size_t n : type_markers(kernel)) {
    if (!markers.scalars.at(n)) {
      markers.scalars.at(n) = Scalar::f32;
      note(format("assuming f32 for Any<{0}>. Choose with --type {0}=TYPE.", n));
    }
  }
  for (const size_t n : width_markers(kernel)) {
    if (!markers.widths.at(n)) {
      markers.widths.at(n) = width;
      note(format("assuming a width of {1} for Lines<T, {0}>. Choose with --width {0}=LANES.", n,
                  int(width)));
    }
  }
}

std::string describe_argument(const KernelState& kernel, size_t index) {
  return format("argument {} of kernel '{}' ({})", index + 1, kernel.name(),
                to_string(kernel.params()[index]));
}

u64 argument_number(const KernelState& kernel, size_t index, Scalar type, std::string_view text) {
  const auto bits = read_number(type, text);
  if (!bits) {
    fail("{} takes {}, not '{}'.", describe_argument(kernel, index), what_fits(type), text);
  }
  return *bits;
}

std::shared_ptr<const void> default_object(const KernelState& kernel, size_t index) {
  const auto make = kernel.params()[index].object->make_default;
  if (make == nullptr) {
    fail_at(kernel.location(),
            describe_argument(kernel, index) +
                " needs a default constructor, since the command line cannot spell a struct.");
  }
  return make();
}

}  // namespace kiln::cli
