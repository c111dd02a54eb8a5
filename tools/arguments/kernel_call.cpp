#include "arguments/kernel_call.hpp"

#include <unistd.h>

#include "arguments/covering.hpp"
#include "arguments/npy.hpp"
#include "arguments/words.hpp"
#include "kiln/runtime/tensor.hpp"
#include "sources/variant.hpp"

namespace kiln::cli {
namespace {

using detail::KernelState;
using detail::ParamKind;

std::optional<Grid> given_grid(const RunOptions& options, const std::array<u32, 3>& cube) {
  const Extent units = {cube[0], cube[1], cube[2]};
  // A mistake is on the command line, so its message names no source line.
  const std::source_location nowhere;
  if (cube[0] == 0) {
    if (!options.grid) {
      fail("a kernel of blocks needs --grid, with one cube for each block of its work.");
    }
    return Grid::blocks(read_extent("--grid", *options.grid), 1, {}, nowhere);
  }
  if (options.grid) {
    return Grid(read_extent("--grid", *options.grid), units, nowhere);
  }
  if (options.cover) {
    return Grid::covering(read_extent("--cover", *options.cover), units, nowhere);
  }
  return std::nullopt;
}

}  // namespace

bool is_written(const detail::ParamInfo& param) {
  return param.is_memory() && param.access != detail::Access::in;
}

/// The arguments of the launch, on the host and on the device.
class KernelCall::Arguments {
 public:
  Arguments(const KernelState& kernel, const Words& words, detail::Markers markers,
            const Device& device)
      : kernel_(kernel), words_(words), markers_(markers), slots_(words.size()) {
    if (words.size() != kernel.params().size()) {
      fail("{} takes {} argument{}, and got {}.", signature(kernel), kernel.params().size(),
           kernel.params().size() == 1 ? "" : "s", words.size());
    }
    // Files come first, since they choose the markers that give the other words their types.
    for (size_t i = 0; i < words.size(); ++i) {
      if (kernel.params()[i].is_memory() && names_file(words[i])) {
        slots_[i].array = load(i);
      }
    }
    assume_markers(markers_, kernel, 1);
    for (size_t i = 0; i < words.size(); ++i) {
      packed_.push_back(pack(i, device));
      facts_.push_back(facts_of(i));
    }
  }

  std::span<const detail::Argument> packed() const { return packed_; }

  /// An approximation of what a launch would tell the recording. It points into this.
  detail::Specialization variant(const Target& target, const std::array<u32, 3>& cube) const {
    return {.target = &target,
            .cube = cube,
            .small = true,
            .distinct = true,
            .markers = markers_,
            .arguments = facts_};
  }

  std::vector<Covered> buffers() const {
    std::vector<Covered> all;
    for (const Slot& slot : slots_) {
      if (slot.array) {
        std::vector<Index> extents(slot.array->shape.rbegin(), slot.array->shape.rend());
        if (const Index width = slot.buffer.element_type().width; !extents.empty()) {
          extents[0] = (extents[0] + width - 1) / width;
        }
        all.push_back({extents, slot.buffer.size()});
      }
    }
    return all;
  }

  Array read_back(size_t index) {
    Slot& slot = slots_[index];
    slot.buffer.read_bytes(std::as_writable_bytes(std::span(slot.array->bytes)));
    return std::move(*slot.array);
  }

 private:
  struct Slot {
    std::optional<Array> array;
    AnyBuffer buffer;
    std::optional<AnyTensor> tensor;
    std::shared_ptr<const void> object;
  };

  void refuse_structs(size_t i) const {
    if (kernel_.params()[i].type.struct_bytes != 0) {
      fail("{} holds structs, which the command line cannot give.", describe_argument(kernel_, i));
    }
  }

  Array load(size_t i) {
    const detail::ParamInfo& param = kernel_.params()[i];
    if (param.access == detail::Access::out && access(words_[i].c_str(), F_OK) != 0) {
      fail(
          "{} takes a size or a shape, such as 1000 or 480x640, and there is no file '{}' to "
          "start from. To save the result, add -o FILE.",
          describe_argument(kernel_, i), words_[i]);
    }
    refuse_structs(i);
    detail::TypePattern lane = param.type;
    lane.width = 1;
    const auto known = markers_.resolve(lane);
    Array array = read_npy(words_[i], known ? std::optional(known->scalar) : std::nullopt);
    if (!markers_.match(lane, {array.type})) {
      fail("{} holds {}, and {} takes {}. Convert it with {}.", words_[i], name_of(array.type),
           describe_argument(kernel_, i), name_of(known->scalar), conversion_to(known->scalar));
    }
    return array;
  }

  /// Zeros of a shape, or a list of numbers.
  Array spelled_out(size_t i, Scalar type) const {
    const std::string& word = words_[i];
    if (word.find(',') == std::string::npos) {
      const auto shape = read_counts(word);
      if (!is_written(kernel_.params()[i]) || !shape) {
        const std::string advice =
            parse_number(type, word) ? format(" A list of one is '{},'.", word) : "";
        fail("{} takes {}a .npy file or numbers with commas, not '{}'.{}",
             describe_argument(kernel_, i), is_written(kernel_.params()[i]) ? "a size, " : "", word,
             advice);
      }
      const auto bytes = bytes_needed(type, *shape);
      if (!bytes) {
        fail("{}: {} is larger than any buffer.", describe_argument(kernel_, i), word);
      }
      return {type, *shape, std::string(*bytes, 0)};
    }
    const Words numbers = list_items(word);
    Array array{type, {Index(numbers.size())}};
    for (const std::string& number : numbers) {
      const u64 bits = argument_number(kernel_, i, type, number);
      array.bytes.append(reinterpret_cast<const char*>(&bits), size_of({type}));
    }
    return array;
  }

  void upload(size_t i, ElementType type, const Device& device) {
    Slot& slot = slots_[i];
    if (!slot.array) {
      refuse_structs(i);
      slot.array = spelled_out(i, type.scalar);
    }
    if (slot.array->count() % type.width != 0) {
      fail("{} takes lines of {}, and its {} numbers do not divide into those.",
           describe_argument(kernel_, i), int(type.width), slot.array->count());
    }
    slot.buffer = device.empty(type, slot.array->count() / type.width);
    slot.buffer.write_bytes(std::as_bytes(std::span(slot.array->bytes)));
  }

  /// Lines run along the last axis.
  const AnyTensor& as_tensor(size_t i) {
    Slot& slot = slots_[i];
    std::vector<Index> shape = slot.array->shape;
    if (!shape.empty()) {
      shape.back() /= slot.buffer.element_type().width;
    }
    return slot.tensor.emplace(slot.buffer, shape, std::source_location());
  }

  detail::Argument pack(size_t i, const Device& device) {
    const ElementType type = *markers_.resolve(kernel_.params()[i].type);
    switch (kernel_.params()[i].kind) {
      case ParamKind::scalar:
      case ParamKind::constant:
        return {.number = {type.scalar, argument_number(kernel_, i, type.scalar, words_[i])}};
      case ParamKind::buffer:
        upload(i, type, device);
        return {.buffer = &slots_[i].buffer};
      case ParamKind::tensor:
        upload(i, type, device);
        return {.buffer = &as_tensor(i).storage(), .tensor = &*slots_[i].tensor};
      case ParamKind::constant_object:
        break;
    }
    if (words_[i] != "default") {
      fail("{} takes only the word 'default', not '{}'.", describe_argument(kernel_, i), words_[i]);
    }
    slots_[i].object = default_object(kernel_, i);
    return {.object = slots_[i].object.get()};
  }

  /// The argument must be packed.
  detail::ArgumentFacts facts_of(size_t i) const {
    const detail::ParamInfo& param = kernel_.params()[i];
    const u8 rank = slots_[i].tensor ? u8(slots_[i].tensor->shape().size()) : 0;
    return {.type = *markers_.resolve(param.type),
            .alignment = param.is_memory() ? 16U : 1U,
            .bits = packed_[i].number.bits,
            .object = packed_[i].object,
            .rank = rank,
            .unit_strides = u8((1U << rank) / 2)};
  }

  const KernelState& kernel_;
  const Words& words_;
  detail::Markers markers_;
  std::vector<Slot> slots_;
  std::vector<detail::Argument> packed_;
  std::vector<detail::ArgumentFacts> facts_;
};

KernelCall::KernelCall(const Source& source, KernelState& kernel, const KernelChoice& choice,
                       const RunOptions& options, const Device& device)
    : kernel_(kernel), device_(device) {
  auto cube = choose_cube(choice, source, kernel, device.target());
  arguments_ =
      std::make_unique<Arguments>(kernel, options.arguments, given_markers(choice, kernel), device);
  const bool is_cube_open = !choice.cube && !source.recorded();
  if (is_cube_open && kernel.has_only_blocks(arguments_->variant(device.target(), cube))) {
    cube = {};
  }
  grid_ = given_grid(options, cube);
  if (!grid_) {
    grid_ = covering_grid(kernel, arguments_->variant(device.target(), cube), arguments_->buffers(),
                          is_cube_open);
  }
}

KernelCall::~KernelCall() = default;

void KernelCall::launch() const {
  detail::launch(kernel_, {device_, std::source_location()}, *grid_, arguments_->packed());
}

const AnyBuffer& KernelCall::buffer(size_t index) const {
  return *arguments_->packed()[index].buffer;
}

Array KernelCall::read_back(size_t index) {
  return arguments_->read_back(index);
}

}  // namespace kiln::cli
