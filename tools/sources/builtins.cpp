#include "sources/builtins.hpp"

#include <algorithm>
#include <kiln/kernels.hpp>

#include "arguments/words.hpp"
#include "core/scalar.hpp"
#include "kernels/tile/epilogue/activations.hpp"
#include "runtime/jit/stand_in.hpp"
#include "sources/array_builtins.hpp"
#include "sources/working_type.hpp"

namespace kiln::cli {
namespace {

using kernels::Operator;

/// A mistake is on the command line, so its message names no source line.
constexpr std::source_location nowhere;

/// The shape that `dump` assumes. No usual tile divides it, so the kernels have their edge masks.
constexpr const char* matrix = "4000x4000";
constexpr const char* heads = "12x1000x64";

// The type of an output, from that of the input.

Scalar same(Scalar type) {
  return type;
}

Scalar widened(Scalar type) {
  return is_float(type) ? type : integer_type(64, is_signed(type) || type == Scalar::boolean);
}

Scalar position(Scalar) {
  return Scalar::i64;
}

/// For a routine that takes floats, and itself computes in the wider of its two sides.
AnyTensor as_floats(const Call& call) {
  const bool converts =
      !is_real(call.type(0)) && is_float(call.working_type().value_or(Scalar::i64));
  return converts ? call.widened(0) : call.input(0);
}

/// Reduces or scans into the output. The library takes floats or integers on both sides, and one
/// type if it `chooses` an element. So other pairs are converted: before, or afterwards.
void combine_into(Call& call, const AnyTensor& output, bool chooses,
                  const std::function<void(const AnyTensor& x, const AnyTensor& to)>& combine) {
  const Scalar to = output.storage().element_type().scalar;
  const AnyTensor x = chooses ? call.input(0) : as_floats(call);
  const Scalar working = call.working_type().value_or(to);
  const bool is_taken = is_float(working) ? is_real(to) : is_integer(to);
  const Scalar type = chooses ? call.type(0) : is_taken ? to : working;
  if (type == to) {
    combine(x, output);
    return;
  }
  const AnyTensor exact = call.dense(type, {output.shape().begin(), output.shape().end()});
  combine(x, exact);
  kernels::convert(call.queue(), exact, output);
}

Builtin mapping(const char* name, const char* summary, const detail::DeviceFunction& function) {
  std::vector<Builtin::Input> inputs = {{"X", matrix}, {"Y", matrix}};
  inputs.resize(function.parameters.size());
  const auto launch = [function](Call& call) {
    std::vector<kernels::MapInput> tensors;
    Shape shape;
    for (size_t i = 0; i < function.parameters.size(); ++i) {
      tensors.emplace_back(call.widened(i));
      shape = broadcast_shapes(shape, call.shape(i));
    }
    kernels::map(call.queue(), tensors, call.output(call.type(0), shape), function);
  };
  return {name, summary, inputs, "to", launch};
}

/// The DSL would refuse other numbers too, but with a line of this file.
Builtin on_floats(const char* name, const char* summary, const detail::DeviceFunction& function) {
  Builtin routine = mapping(name, summary, function);
  routine.launch = [name, launch = routine.launch](Call& call) {
    if (!is_float(call.working_type().value_or(call.type(0)))) {
      fail("{} takes floats, not {}. Give a float type after --to.", name, name_of(call.type(0)));
    }
    launch(call);
  };
  return routine;
}

/// What a reduction gives: a number that it computes, one of the elements, or where that is.
enum class Gives : u8 { number, element, position };

Builtin reduction(const char* name, const char* summary, decltype(&kernels::sum) reduce,
                  Scalar (*output_type)(Scalar), Gives gives = Gives::number) {
  const auto launch = [=](Call& call) {
    const Shape shape = call.shape(0);
    const auto axes = call.axes(shape);
    Shape left;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (axes && std::ranges::count(*axes, axis) == 0) {
        left.push_back(shape[axis]);
      } else if (call.has("keep")) {
        left.push_back(1);
      }
    }
    const auto combine = [&](const AnyTensor& x, const AnyTensor& to) {
      reduce(call.queue(), x, axes ? kernels::ReducedAxes(*axes) : kernels::all_axes, to);
    };
    const AnyTensor output = call.output(output_type(call.type(0)), left);
    if (gives == Gives::position) {
      combine(call.input(0), output);
    } else {
      combine_into(call, output, gives == Gives::element, combine);
    }
  };
  return {name, summary, {{"X", matrix}}, "axis keep to", launch};
}

Builtin along_axis(const char* name, const char* summary, decltype(&kernels::softmax) routine) {
  const auto launch = [=](Call& call) {
    routine(call.queue(), as_floats(call), call.axis(call.shape(0), -1),
            call.output(call.type(0), call.shape(0)));
  };
  return {name, summary, {{"X", matrix}}, "axis to", launch};
}

Builtin norm(const char* name, const char* summary, decltype(&kernels::layer_norm) routine) {
  const auto launch = [=](Call& call) {
    kernels::NormOptions options{call.tensor("weight"), call.tensor("bias")};
    options.epsilon = call.real("epsilon").value_or(options.epsilon);
    routine(call.queue(), as_floats(call), call.output(call.type(0), call.shape(0)), options);
  };
  return {name, summary, {{"X", matrix}}, "weight bias epsilon to", launch};
}

Builtin generator(const char* name, const char* summary, decltype(&kernels::random_bits) routine,
                  std::optional<Scalar> type = {}) {
  const auto launch = [=](Call& call) {
    const kernels::RandomSequence sequence{u64(call.integer("seed").value_or(0)),
                                           u64(call.integer("first").value_or(0))};
    routine(call.queue(), sequence, call.output(type.value_or(call.type()), {}));
  };
  return {name, summary, {}, type ? "seed first" : "seed first to", launch};
}

void scan(Call& call) {
  const auto kind = Operator::Kind(call.one_of("op", {"sum", "product", "min", "max"}));
  const bool grows = kind == Operator::sum || kind == Operator::product;
  const int axis = call.axis(call.shape(0), -1);
  combine_into(call, call.output(grows ? widened(call.type(0)) : call.type(0), call.shape(0)),
               !grows, [&](const AnyTensor& x, const AnyTensor& to) {
                 kernels::scan(call.queue(), x, axis, to,
                               {kind, call.has("exclusive"), call.has("reverse")});
               });
}

void copy(Call& call) {
  kernels::copy(call.queue(), call.input(0), call.output(call.type(0), call.shape(0)));
}

void convert(Call& call) {
  const Scalar usual = call.type(0) == Scalar::f32 ? Scalar::f16 : Scalar::f32;
  kernels::convert(call.queue(), call.input(0), call.output(usual, call.shape(0)));
}

void transpose(Call& call) {
  Shape shape = call.shape(0);
  if (const auto order = call.axes(shape)) {
    const AnyTensor view = call.input(0).permute(*order, nowhere);
    kernels::copy(call.queue(), view,
                  call.output(call.type(0), Shape(view.shape().begin(), view.shape().end())));
    return;
  }
  if (shape.size() >= 2) {
    std::swap(shape.rbegin()[0], shape.rbegin()[1]);
  }
  kernels::transpose(call.queue(), call.input(0), call.output(call.type(0), shape));
}

void gather(Call& call) {
  Shape shape = call.shape(0);
  const int axis = call.axis(shape, 0);
  const Shape taken = call.shape(1);
  shape.insert(shape.erase(shape.begin() + axis), taken.begin(), taken.end());
  kernels::gather(call.queue(), call.input(0), axis, call.input(1),
                  call.output(call.type(0), shape));
}

kernels::Packing packing_of(const Call& call) {
  const auto block = read_counts(call.text("block").value_or("1x32"));
  if (!block || block->size() != 2) {
    fail("--block takes rows and columns, such as 1x32, not '{}'.", *call.text("block"));
  }
  const int bits = std::array{8, 4, 2}.at(call.one_of("bits", {"8", "4", "2"}));
  return {.bits = bits, .block_rows = (*block)[0], .block_columns = (*block)[1]};
}

void quantize(Call& call) {
  const auto packed = kernels::quantized(call.queue(), call.input(0), packing_of(call));
  call.add_output(packed.tensor());
  call.add_output(*packed.scales());
}

/// The library dequantises in f32. So for f64 it only unpacks the values, with scales of 1, and
/// spreads the scales' positions over their blocks.
AnyTensor dequantized_in_f64(const Call& call, const kernels::Operand& packed) {
  const AnyTensor& scales = *packed.scales();
  const AnyTensor ones = call.dense(Scalar::f32, {scales.shape().begin(), scales.shape().end()});
  kernels::map(call.queue(), {1.0F}, ones, [](Val<f32> one) { return one; });
  const kernels::Packing& packing = packed.facts().packing;
  const AnyTensor values = call.dense(Scalar::f64, packed.shape());
  kernels::dequantize(call.queue(), kernels::Operand(packed.tensor(), packing, ones, nowhere),
                      values);
  AnyTensor spread = scales;
  for (const auto& [back, block] : {std::pair(2, packing.block_rows), {1, packing.block_columns}}) {
    std::vector<i64> blocks(packed.shape().rbegin()[back - 1]);
    std::ranges::generate(blocks,
                          [block, i = 0L]() mutable { return block == 0 ? 0 : i++ / block; });
    Shape shape(spread.shape().begin(), spread.shape().end());
    shape.rbegin()[back - 1] = std::ssize(blocks);
    const AnyTensor wider = call.dense(scales.storage().element_type().scalar, shape);
    kernels::gather(call.queue(), spread, -back,
                    Tensor(call.queue().device.upload(blocks), {std::ssize(blocks)}), wider);
    spread = wider;
  }
  kernels::map(call.queue(), {values, spread}, values,
               [](Val<f64> value, Val<f64> scale) { return value * scale; });
  return values;
}

void dequantize(Call& call) {
  const kernels::Operand packed(call.input(0), packing_of(call), call.input(1), nowhere);
  const AnyTensor output = call.output(call.type(1), packed.shape());
  if (call.working_type() == Scalar::f64) {
    kernels::convert(call.queue(), dequantized_in_f64(call, packed), output);
  } else {
    kernels::dequantize(call.queue(), packed, output);
  }
}

/// The axes before the last `count`, or none if there are no more.
Shape leading(const Shape& shape, Index count) {
  return {shape.begin(), shape.end() - std::min(count, std::ssize(shape))};
}

/// Whether a product would be narrower than --to asks. The library sums bytes as wide integers and
/// narrow floats in f32, but a GPU rounds a quantised B to the type of A.
bool widens_factors(const Call& call) {
  const Scalar type = call.type(0);
  if (!is_float(call.working_type().value_or(Scalar::i64))) {
    return false;
  }
  if (call.has("scales")) {
    return type != call.output_type();
  }
  const bool is_byte = type == Scalar::i8 || type == Scalar::u8;
  return type != call.type(1) ||
         !(is_byte || (is_float(type) && call.working_type() == Scalar::f32));
}

void matmul(Call& call) {
  const auto scales = call.tensor("scales");
  if (!scales && (call.has("bits") || call.has("block"))) {
    fail("--bits and --block describe a quantised B, which needs --scales.");
  }
  const auto operand = [&](size_t i) {
    return kernels::Operand(
        widens_factors(call) ? call.converted(call.input(i), *call.working_type()) : call.input(i),
        nowhere);
  };
  const kernels::Operand left = operand(0);
  auto right =
      scales ? kernels::Operand(call.input(1), packing_of(call), *scales, nowhere) : operand(1);
  if (scales && call.working_type() == Scalar::f64) {
    right = kernels::Operand(dequantized_in_f64(call, right), nowhere);
  }
  Shape shape = broadcast_shapes(leading(left.shape(), 2), leading(right.shape(), 2));
  shape.insert(shape.end(), {left.shape().rbegin()[1], right.shape().back()});
  const Scalar type = is_integer(call.type(0))       ? Scalar::i32
                      : is_only_stored(call.type(0)) ? Scalar::f32
                                                     : call.type(0);
  const AnyTensor output = call.output(type, shape);
  const kernels::Activation activation = activation_of(call);
  kernels::matmul(
      call.queue(), left, right,
      call.has("bias") || call.has("activation")
          ? kernels::Destination::activated(output, call.tensor("bias"), activation, nowhere)
          : kernels::Destination(output, nowhere));
}

void attention(Call& call) {
  Shape shape = call.shape(0);
  if (!shape.empty() && !call.shape(2).empty()) {
    Shape batch = broadcast_shapes(leading(call.shape(1), 3), leading(call.shape(2), 3));
    batch.resize(batch.empty() ? 0 : batch.size() + 3, 1);
    shape.back() = call.shape(2).back();
    shape = broadcast_shapes(shape, batch);
  }
  // Matrix units round the weights to the inputs' type.
  const bool widens = call.output_type().value_or(call.type(0)) != call.type(0);
  const auto input = [&](size_t i) {
    return widens ? call.converted(call.input(i), *call.working_type()) : call.input(i);
  };
  kernels::attention(call.queue(), input(0), input(1), input(2), call.output(call.type(0), shape),
                     {.scale = call.real("scale"),
                      .causal = kernels::Causal(call.one_of("causal", {"none", "start", "end"})),
                      .mask = call.tensor("mask"),
                      .key_lengths = call.tensor("lengths", Scalar::i64),
                      .window = call.integer("window"),
                      .soft_cap = call.real("soft-cap")});
}

std::vector<Builtin> make_table() {
  return {
      {"matmul",
       "the product of matrices, or of batches of them",
       {{"A", matrix}, {"B", matrix}},
       "bias activation scales bits block to",
       matmul,
       true},
      {"attention",
       "softmax(Q K^T) V, with axes for heads, positions and a head's size",
       {{"Q", heads}, {"K", heads}, {"V", heads}},
       "scale causal mask lengths window soft-cap to",
       attention,
       true},
      {"quantize",
       "two outputs: words of packed values, and their scales",
       {{"X", matrix}},
       "bits block",
       quantize},
      {"dequantize",
       "the values of what quantize gave",
       {{"WORDS", "4000x1000", Scalar::i32}, {"SCALES", "4000x125"}},
       "bits block to",
       dequantize},

      reduction("sum", "the sum, over all axes unless some are named", kernels::sum, widened),
      reduction("mean", "the mean", kernels::mean, same),
      reduction("product", "the product", kernels::product, widened),
      reduction("min", "the least element", kernels::min, same, Gives::element),
      reduction("max", "the greatest element", kernels::max, same, Gives::element),
      reduction("argmin", "where the least element first is", kernels::argmin, position,
                Gives::position),
      reduction("argmax", "where the greatest element first is", kernels::argmax, position,
                Gives::position),
      {"scan", "running sums", {{"X", matrix}}, "axis op exclusive reverse to", scan},

      along_axis("softmax", "exp(X), divided by its sum along an axis", kernels::softmax),
      along_axis("log_softmax", "the logarithm of softmax", kernels::log_softmax),
      norm("layer_norm", "each row with a mean of 0 and a variance of 1", kernels::layer_norm),
      norm("rms_norm", "each row divided by its root mean square", kernels::rms_norm),

      {"copy", "X, broadcast to the shape that follows it, if any", {{"X", matrix}}, "", copy},
      {"convert", "X as another type: f16 for f32, else f32", {{"X", matrix}}, "to", convert},
      {"transpose",
       "X with its last two axes swapped, or with its axes in that order",
       {{"X", matrix}},
       "axis",
       transpose},
      {"gather",
       "the positions of an axis that INDICES names",
       {{"X", matrix}, {"INDICES", "1000", Scalar::i64}},
       "axis",
       gather},

      mapping("add", "X + Y", [](auto x, auto y) { return x + y; }),
      mapping("subtract", "X - Y", [](auto x, auto y) { return x - y; }),
      mapping("multiply", "X * Y", [](auto x, auto y) { return x * y; }),
      mapping("divide", "X / Y", [](auto x, auto y) { return x / y; }),
      on_floats("sqrt", "the square root", [](auto x) { return sqrt(x); }),
      on_floats("exp", "the exponential", [](auto x) { return exp(x); }),
      on_floats("log", "the natural logarithm", [](auto x) { return log(x); }),
      on_floats("tanh", "the hyperbolic tangent", [](auto x) { return tanh(x); }),
      on_floats("sigmoid", "1 / (1 + exp(-X))", [](auto x) { return 1 / (1 + exp(-x)); }),
      mapping("relu", "X, or 0 where it is negative", [](auto x) { return select(x < 0, 0, x); }),
      on_floats("gelu", "X times the normal distribution at X",
                [](auto x) { return kernels::gelu_of_number(x); }),

      generator("random_bits", "Philox's words, as u32", kernels::random_bits, Scalar::u32),
      generator("random_uniform", "floats in [0, 1)", kernels::random_uniform),
      generator("random_normal", "floats of mean 0 and variance 1", kernels::random_normal),
  };
}

}  // namespace

detail::KernelState& builtin_kernel() {
  static const auto saxpy = kernel("saxpy", [](Val<f32> a, In<f32> x, InOut<f32> y) {
    auto i = absolute_pos();
    if_(i < y.size(), [&] { y[i] += a * x[i]; });
  });
  return saxpy.state();
}

const std::vector<Builtin>& builtin_routines() {
  static const std::vector<Builtin> table = [] {
    std::vector<Builtin> all = make_table();
    std::ranges::move(array_routines(), std::back_inserter(all));
    return all;
  }();
  return table;
}

const Builtin* find_routine(const std::string& name) {
  const auto found = std::ranges::find(builtin_routines(), name, &Builtin::name);
  return found == builtin_routines().end() ? nullptr : &*found;
}

std::vector<ir::Function> plan_routine(const Builtin& routine, const KernelChoice& choice,
                                       const Words& arguments, const Target& target) {
  jit::StandIn& stand_in = jit::StandIn::open(target);
  Call call(routine, choice, arguments, stand_in.device(), true);
  routine.launch(call);
  stand_in.device().wait();
  return stand_in.take_kernels();
}

}  // namespace kiln::cli
