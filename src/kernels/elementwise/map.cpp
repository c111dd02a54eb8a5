#include "kernels/elementwise/map.hpp"

#include "kernels/checks.hpp"
#include "kernels/elementwise/walk.hpp"
#include "kernels/messages.hpp"
#include "kiln/frontend/general_plan.hpp"
#include "kiln/runtime/inspection.hpp"

namespace kiln::kernels {
namespace {

using detail::max_map_inputs;

/// How an input lies along the output's last axis.
enum class Source : u8 { number, repeated, lines, scattered };

struct MapConfig {
  friend bool operator==(const MapConfig&, const MapConfig&) = default;
  size_t hash_of_config() const { return record.hash(); }

  LambdaRef record;
  TeamLayout layout;
  /// For each input: how it is read, and the type in which the lambda takes it.
  std::vector<std::pair<Source, Scalar>> inputs;
  /// The type of the lambda's `auto` parameters.
  Scalar generic = Scalar::f32;
};

/// The bits of each input that is a host number.
using Bits = std::array<u64, max_map_inputs>;

Number from_bits(const Val<u64>& bits, Scalar type) {
  constexpr std::array holders = {Scalar::u8, Scalar::u16, Scalar::u32, Scalar::u64};
  const Choice<Any<5>> holder({holders.at(std::countr_zero(u64(bytes_of(type))))});
  const Choice<Any<6>> own({type});
  return type == Scalar::boolean ? cast<Working>(bits != 0)
                                 : cast<Working>(bit_cast<Any<6>>(cast<Any<5>>(bits)));
}

Numbers read(const Strided& tensor, Source source, const Val<Index>& row,
             const Val<Index>& position, int width) {
  const Val<Index> start = tensor.start(row, 1);
  if (source != Source::scattered) {
    return source == Source::lines ? tensor.load(start + position, width)
                                   : Numbers(width, tensor.load(start, 1)[0]);
  }
  Numbers numbers;
  for (int lane = 0; lane < width; ++lane) {
    numbers.push_back(tensor.load(start + (position + lane) * tensor.stride(-1), 1)[0]);
  }
  return numbers;
}

void record_map(const MapConfig& config, const std::vector<Val<u64>>& bits,
                const std::vector<Strided>& tensors, const Strided& output) {
  const int width = config.layout.width;
  walk(config.layout, output, [&](const Val<Index>& row, const Val<Index>& position) {
    std::vector<std::vector<detail::Handle>> arguments(width);
    auto tensor = tensors.begin();
    for (size_t i = 0; i < config.inputs.size(); ++i) {
      const auto [source, type] = config.inputs[i];
      const Choice<Working> taken({type});
      const Numbers numbers = source == Source::number
                                  ? Numbers(width, from_bits(bits[i], type))
                                  : read(*tensor++, source, row, position, width);
      for (int lane = 0; lane < width; ++lane) {
        arguments[lane].push_back(numbers[lane].handle());
      }
    }
    const Choice<Working> generic({config.generic});
    Numbers results;
    Scalar type = config.generic;
    for (const auto& own : arguments) {
      const detail::TypedHandle result = config.record(own);
      results.emplace_back(result.handle);
      type = result.type;
    }
    const Choice<Working> given({type});
    output.store(output.start(row, 1) + position * output.stride(-1), results);
  });
}

/// `tensors` starts with the output.
template <int... I>
void launch_map(const detail::Queue& queue, const Grid& grid, const MapConfig& config,
                const Bits& bits, const std::vector<AnyTensor>& tensors, bool is_callers) {
  constexpr int count = sizeof...(I);
  if (tensors.size() > count + 1) {
    if constexpr (count < max_map_inputs) {
      launch_map<I..., count>(queue, grid, config, bits, tensors, is_callers);
    }
    return;
  }
  using Word = const Val<u64>&;
  const auto& map = library_kernel(
      "map",
      [](Const<MapConfig> own, Word a, Word b, Word c, Word d, Word e, Word f,
         TensorOut<Any<6>> output, TensorIn<Any<I>>... inputs) {
        record_map(*own, {a, b, c, d, e, f}, {Strided(inputs)...}, output);
      },
      is_callers);
  map.launch(queue, grid, config, bits[0], bits[1], bits[2], bits[3], bits[4], bits[5], tensors[0],
             tensors[I + 1]...);
}

void plan_map(const detail::Queue& queue, MapConfig config, const Bits& bits,
              std::vector<AnyTensor> tensors, bool is_callers) {
  const Target& target = queue.device.target();
  const Dimensions axes = merged_for(axes_of(tensors), 0);
  int width = 16;
  for (size_t i = 0; i < tensors.size(); ++i) {
    tensors[i] = viewed(tensors[i], axes, i);
    if (i == 0 || tensors[i].strides().back() == 1) {
      width = std::min(width, line_width_of(tensors[i], target));
    }
  }
  for (size_t next = 1; auto& [source, type] : config.inputs) {
    if (source != Source::number) {
      const Index stride = axes.back().strides.at(next++);
      source = detail::plans_for_any_size() ? Source::scattered
               : stride == 1                ? Source::lines
               : stride == 0                ? Source::repeated
                                            : Source::scattered;
    }
  }
  config.layout = walking_layout(axes, width, target);
  launch_map<>(queue, walking_grid(config.layout, axes, target), config, bits, tensors, is_callers);
}

Scalar generic_type(const std::vector<MapInput>& inputs) {
  if (inputs.empty()) {
    return Scalar::f32;
  }
  const auto* tensor = std::get_if<AnyTensor>(&inputs[0].value);
  const Scalar type = tensor != nullptr ? type_of(*tensor) : std::get<1>(inputs[0].value).type;
  return type >= Scalar::f32 ? widened(type) : type;
}

}  // namespace

void map_as(std::string_view routine, const detail::Queue& queue,
            const std::vector<MapInput>& inputs, const AnyTensor& output,
            const detail::DeviceFunction& function, std::optional<Scalar> generic) {
  const Call call(routine, queue, output);
  if (inputs.size() != function.parameters.size()) {
    call.require(false, format("an input for each of the lambda's {} parameters, not {}",
                               function.parameters.size(), inputs.size()));
  }
  MapConfig config{.record = LambdaRef(function),
                   .generic = generic.value_or(generic_type(inputs))};
  std::vector<AnyTensor> tensors = {output};
  Bits bits{};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const detail::TypePattern parameter = function.parameters[i];
    const Scalar type = parameter.marker < 0 ? parameter.scalar : config.generic;
    if (const auto* tensor = std::get_if<AnyTensor>(&inputs[i].value)) {
      call.reads(*tensor, true);
      if (!widens(type_of(*tensor), type)) {
        call.require(false, *tensor, format("{} as input {}", name_of_type(type), i + 1));
      }
      tensors.push_back(call.broadcast(*tensor));
      config.inputs.emplace_back(Source::scattered, type);
    } else {
      const auto converted = detail::bits_as(type, std::get<1>(inputs[i].value));
      if (!converted) {
        call.require(false, format("a number that fits {} as input {}", name_of_type(type), i + 1));
      }
      bits.at(i) = converted.value_or(0);
      config.inputs.emplace_back(Source::number, type);
    }
  }
  if (output.size() == 0) {
    return;
  }
  detail::with_general_plan(queue,
                            [&] { plan_map(queue, config, bits, tensors, routine == "map"); });
}

void map(const detail::Queue& queue, const std::vector<MapInput>& inputs, const AnyTensor& output,
         const detail::DeviceFunction& function) {
  map_as("map", queue, inputs, output, function, {});
}

}  // namespace kiln::kernels
