// A call of attention: its checks, its sizes, and how it splits the keys.

#include <algorithm>
#include <cmath>

#include "kernels/attention/design.hpp"
#include "kernels/checks.hpp"
#include "kernels/composed.hpp"
#include "kernels/messages.hpp"
#include "kernels/numbers.hpp"
#include "kernels/sizes.hpp"
#include "kernels/strided/axes.hpp"
#include "kiln/frontend/general_plan.hpp"
#include "kiln/runtime/reproducible.hpp"

namespace kiln::kernels {
namespace {

constexpr Index largest_head = 8192;
constexpr Index largest_tiled_head = 1024;
/// The sums of a cube, at most. It limits the queries where the heads are large.
constexpr Index most_sums = Index{64} * 128;
/// It is the same on every device, so that the bits are.
constexpr Index reproducible_part = 1024;
constexpr Index shortest_part = 256;
/// A part's keys are added one by one, so its sums lose accuracy with its length.
constexpr Index longest_part = 4096;
/// The queries are taken in several launches where their parts would need more.
constexpr Index most_scratch_bytes = Index{64} << 20;

using Shape = std::vector<Index>;

/// From the end, which is -1. An axis that is not there has 1.
Index extent(const AnyTensor& tensor, int axis) {
  const auto position = std::ssize(tensor.shape()) + axis;
  return position < 0 ? 1 : tensor.shape()[position];
}

/// As `Inputs` has them. The queries stand in for what is not there.
struct Tensors {
  AnyTensor queries;
  AnyTensor keys;
  AnyTensor values;
  AnyTensor mask;
  AnyTensor lengths;
  AnyTensor page_table;
  AnyTensor output;
};

/// With one more axis, of extent 1.
AnyTensor with_axis(const AnyTensor& tensor, size_t position) {
  Shape shape(tensor.shape().begin(), tensor.shape().end());
  shape.insert(shape.begin() + std::ptrdiff_t(position), 1);
  return tensor.reshape(shape);
}

/// To the axes of the output before its heads, and then `last`.
AnyTensor broadcast(const Call& call, const AnyTensor& input, const AnyTensor& output,
                    const Shape& last, std::string_view name) {
  Shape to(output.shape().begin(), output.shape().end() - 3);
  to.insert(to.end(), last.begin(), last.end());
  const auto from = input.shape();
  const auto fits = [](Index own, Index wanted) { return own == wanted || own == 1; };
  if (from.size() > to.size() || !std::equal(from.rbegin(), from.rend(), to.rbegin(), fits)) {
    call.require(false, input, format("{} that can be broadcast to {}", name, listed(to)));
  }
  return input.broadcast(to);
}

void check_inputs(const Call& call, const AnyTensor& queries, const AnyTensor& keys,
                  const AnyTensor& values, const AnyTensor& output) {
  call.require(output.shape().size() >= 2 && is_real(type_of(output)), "matrices of floats");
  constexpr std::array types = {Scalar::f16, Scalar::bf16, Scalar::f32, Scalar::f64};
  for (const AnyTensor* input : {&queries, &keys, &values}) {
    call.reads(*input);
    call.require(input->shape().size() >= 2 && std::ranges::count(types, type_of(*input)) != 0,
                 *input, "matrices of f16, bf16, f32 or f64");
    call.require(extent(*input, -1) <= largest_head, *input, "a head size of at most 8192");
  }
  if (extent(keys, -1) != extent(queries, -1)) {
    call.require(false, keys,
                 format("keys of the head size of its queries, {}", described(queries)));
  }
  if (type_of(values) != type_of(keys) || extent(values, -2) != extent(keys, -2) ||
      extent(values, -3) != extent(keys, -3)) {
    call.require(false, values,
                 format("values of the type, heads and number of its keys, {}", described(keys)));
  }
  const Index heads = extent(output, -3);
  call.require(extent(queries, -2) == extent(output, -2) && extent(queries, -3) == heads, queries,
               "a query for each head and row of its output");
  call.require(extent(values, -1) == extent(output, -1), values,
               "values as long as the rows of its output");
  call.require(heads == 0 || (extent(keys, -3) > 0 && heads % extent(keys, -3) == 0), keys,
               "key heads that divide its heads");
}

void check_options(const Call& call, const detail::Queue& queue, Scalar sum,
                   const AttentionOptions& options) {
  if (options.keys_per_part.value_or(1) < 1 || !(std::abs(options.scale.value_or(1)) < 1e38)) {
    fail("attention needs a finite scale, and parts of at least one key", queue.where);
  }
  const f64 cap = options.soft_cap.value_or(1);
  if (!(cap > 1e-37 && cap < 1e38)) {
    fail(format("attention needs a positive, finite soft cap, not {}", cap), queue.where);
  }
  if (options.window.value_or(1) < 1) {
    fail(format("attention needs a window of at least one key, not {}", *options.window),
         queue.where);
  }
  if (options.score) {
    const detail::BoundArguments& arguments = options.score->lambda().arguments;
    require_plain_inputs("a score function", arguments, queue.where);
    call.require(sum == Scalar::f32, "no inputs of f64 with a score function");
    for (const AnyTensor& tensor : tensors_among(arguments, false)) {
      call.reads_memory(tensor);
    }
  }
}

Index count_keys(const Tensors& all, const AttentionOptions& options) {
  return extent(all.keys, -2) * (options.page_table ? extent(all.page_table, -1) : 1);
}

Tensors arranged(const Call& call, const AnyTensor& queries, const AnyTensor& keys,
                 const AnyTensor& values, const AttentionOptions& options) {
  const AnyTensor output =
      call.output().shape().size() == 2 ? with_axis(call.output(), 0) : call.output();
  const auto whole = [&](const AnyTensor& input, std::string_view name) {
    return broadcast(call, input, output, {extent(input, -3), extent(input, -2), extent(input, -1)},
                     name);
  };
  const auto integers = [&](const AnyTensor& given, bool has_axis, std::string_view name) {
    call.reads(given);
    call.require(is_whole_number(type_of(given)), given, format("{} that are integers", name));
    const AnyTensor each =
        broadcast(call, given, output, has_axis ? Shape{extent(given, -1)} : Shape(), name);
    return has_axis ? each : with_axis(each, each.shape().size());
  };
  const AnyTensor rows = whole(queries, "queries");
  Tensors all = {rows, keys, values, rows, rows, rows, output};
  if (options.page_table) {
    call.require(keys.shape().size() == 4 && values.shape().size() == 4 &&
                     keys.shape()[0] == values.shape()[0],
                 values, "keys and values of four axes and as many pages, with a page table");
    all.page_table = integers(*options.page_table, true, "page numbers");
  } else {
    all.keys = whole(keys, "keys");
    all.values = whole(values, "values");
  }
  if (const auto& mask = options.mask) {
    call.reads(*mask);
    const bool is_boolean = type_of(*mask) == Scalar::boolean;
    call.require(is_boolean || is_real(type_of(*mask)), *mask, "a mask of bools or floats");
    const AnyTensor full =
        broadcast(call, *mask, output,
                  {extent(output, -3), extent(output, -2), count_keys(all, options)}, "a mask");
    all.mask =
        !is_boolean
            ? full
            : AnyTensor(full.storage().as({Scalar::u8}), {full.shape().begin(), full.shape().end()},
                        {full.strides().begin(), full.strides().end()}, full.offset());
  }
  if (options.key_lengths) {
    all.lengths = integers(*options.key_lengths, false, "key lengths");
  } else if (options.causal == Causal::from_start && !options.page_table) {
    // The keys behind the last query's may never have been written.
    const Index count = std::min(extent(output, -2), extent(keys, -2));
    all.keys = all.keys.slice(-2, 0, count);
    all.values = all.values.slice(-2, 0, count);
  }
  return all;
}

AttentionDesign design_for(const Target& target, const Tensors& all, Scalar sum,
                           const AttentionOptions& options) {
  AttentionDesign design = {std::max<Index>(extent(all.keys, -1), 1),
                            extent(all.values, -1),
                            extent(all.output, -3) / extent(all.keys, -3),
                            options.causal,
                            !options.mask                               ? MaskKind::none
                            : type_of(*options.mask) == Scalar::boolean ? MaskKind::bytes
                                                                        : MaskKind::added,
                            options.key_lengths.has_value(),
                            options.window.has_value(),
                            options.soft_cap.has_value(),
                            options.score.has_value(),
                            options.page_table.has_value()};
  const Index size = std::max(design.key_size, design.value_size) * bytes_of(sum) / 4;
  if (size * 4 / bytes_of(sum) > largest_tiled_head) {
    return design;
  }
  const Scalar type = type_of(all.keys);
  design.rounds_weights = type == type_of(all.queries) && type != sum &&
                          std::ranges::count(target.matrix_shapes, type, &MatrixShape::input) != 0;
  design.is_approximate =
      design.rounds_weights && !design.has_cap && !design.has_function && !is_reproducible();
  // A step's weights pass through shared memory, and so do the queries of several heads.
  const auto fitting = [&](Index columns) {
    return Index(std::bit_floor(target.max_shared_bytes / 2 / u64(columns * bytes_of(sum))));
  };
  const Index rows = std::min({sizes_for(target).attention_queries,
                               Index(std::bit_floor(u64(most_sums / size))), fitting(key_step)});
  // Matrix units may round differently for another number of rows.
  const bool decodes = extent(all.output, -2) == 1 && !detail::plans_for_any_size() &&
                       !(design.rounds_weights && is_reproducible());
  design.queries = decodes ? 1 : rows;
  design.heads = decodes ? std::min({design.group, rows, fitting(design.key_size)}) : 1;
  while (design.group % design.heads != 0) {
    --design.heads;
  }
  return design;
}

/// The reproducible mode's parts are fixed, so that not even the number of keys changes the order.
Index usual_part(const Target& target, Index keys, Index cubes) {
  const Index parts = std::min(sizes_for(target).enough_cubes / cubes, keys / shortest_part);
  return is_reproducible() ? reproducible_part
                           : std::min(divide_up(keys, std::max<Index>(parts, 1)), longest_part);
}

/// Launches both kernels. The working type is T.
template <class T>
void launch(const detail::Queue& queue, const AttentionDesign& design, const Tensors& all,
            const AnyTensor& slices, Index keys_in_slice, Index shift,
            const AttentionOptions& options) {
  using Function = std::function<Val<f32>(const AttentionScore&)>;
  using Context = std::pair<decltype(&attend), Function>;
  const auto record = [](const Context& context, Const<AttentionDesign> own,
                         TensorIn<Any<1>> queries, TensorIn<Any<0>> keys, TensorIn<Any<0>> values,
                         TensorIn<Any<2>> mask, TensorIn<Any<5>> lengths, TensorIn<Any<6>> pages,
                         TensorInOut<Any<3>> output, TensorInOut<Working> partial, Val<Index> count,
                         Val<Index> first, Val<Index> window, Val<Working> scale,
                         Val<Working> cap) {
    context.first(*own, {queries, keys, values, mask, lengths, pages, output, partial, count, first,
                         window, scale, cap, context.second});
  };
  // A window that could overflow a position is no narrower than this one.
  const Index window = std::min(options.window.value_or(1), Index{1} << 61);
  detail::BoundLambda<void, Context> both(
      record, &decltype(record)::operator(), design, all.queries, all.keys, all.values, all.mask,
      all.lengths, all.page_table, all.output, slices, keys_in_slice, shift, window,
      T(options.scale.value_or(1 / std::sqrt(f64(design.key_size)))),
      T(options.soft_cap.value_or(1)));
  Function function;
  const void* identity = nullptr;
  if (options.score) {
    const auto& lambda = options.score->lambda();
    function = std::bind(lambda.record, std::placeholders::_1, both.arguments.params.size());
    identity = lambda.identity;
    both.arguments.append(lambda.arguments);
  }
  const auto run = [&](const std::string& name, decltype(&attend) kernel, Index cubes) {
    const std::function<void()> body = std::bind_front(both.record, Context(kernel, function), 0);
    const KernelOptions settings = {.checked = bool(function),
                                    .fast_math = design.is_approximate && kernel == attend,
                                    .reads_host_state = bool(function)};
    const std::string key = format("{} {} {}", name, identity, settings.fast_math);
    launch_composed(queue, *composed_kernel(name, key, settings, both.arguments, body),
                    Grid::blocks(cubes, 1), both.arguments, body);
  };
  const Index queries = extent(all.output, -2);
  const Index heads = all.output.size() / queries / design.value_size;
  if (design.heads > 0) {
    run("attention", attend,
        heads / design.heads * divide_up(queries, design.queries) * slices.shape()[0]);
  }
  run("attention_finish", finish, heads * queries);
}

void launch_in_parts(const detail::Queue& queue, const Tensors& all, Scalar sum,
                     const AttentionOptions& options) {
  const Target& target = queue.device.target();
  const AttentionDesign design = design_for(target, all, sum, options);
  const Index rows = extent(all.output, -2);
  const Index heads = all.output.size() / rows / design.value_size;
  const Index count = std::max<Index>(count_keys(all, options), 1);
  const auto wanted = [&] {
    const Index cubes = heads / design.heads * divide_up(rows, design.queries);
    return options.keys_per_part.value_or(usual_part(target, count, cubes));
  };
  const Index part = round_up(design.heads == 0 ? count : std::min(wanted(), count), key_step);
  const Index parts = divide_up(count, part);

  const Index size = design.value_size + statistics;
  const Index at_once =
      parts == 1 ? rows
                 : std::max<Index>(most_scratch_bytes / (parts * heads * size * bytes_of(sum)), 1);
  for (Index first = 0; first < rows; first += at_once) {
    const Index taken = std::min(at_once, rows - first);
    Tensors some = all;
    for (AnyTensor* tensor : {&some.queries, &some.mask, &some.output}) {
      *tensor = taken == rows ? *tensor : tensor->slice(-2, first, taken);
    }
    const AnyTensor slices = queue.stream.empty(
        {sum}, parts == 1 ? Shape{1, 1, 1, size} : Shape{parts, heads, taken, size});
    const Index shift = first - (options.causal == Causal::from_end ? rows : 0);
    (sum == Scalar::f64 ? launch<f64> : launch<f32>)(queue, design, some, slices, part, shift,
                                                     options);
  }
}

}  // namespace

void attention(const detail::Queue& queue, const AnyTensor& queries, const AnyTensor& keys,
               const AnyTensor& values, const AnyTensor& output, const AttentionOptions& options) {
  const Call call("attention", queue, output);
  check_inputs(call, queries, keys, values, output);
  const Scalar sum = type_of(queries) == Scalar::f64 ? Scalar::f64 : widened(type_of(keys));
  check_options(call, queue, sum, options);
  const Tensors all = arranged(call, queries, keys, values, options);
  call.require(!options.window || options.causal != Causal::none ||
                   count_keys(all, options) == extent(output, -2),
               keys, "`causal` to place a window, unless there are as many queries as keys");
  if (output.size() == 0) {
    return;
  }
  detail::with_general_plan(queue, [&] { launch_in_parts(queue, all, sum, options); });
}

}  // namespace kiln::kernels
