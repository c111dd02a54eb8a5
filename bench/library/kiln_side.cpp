// Kiln's side of the library suite: a module that kiln_side.py loads, on the public API only.
// Each function gives null, or the message of an error.

#include <kiln/kernels.hpp>
#include <kiln/runtime/interop.hpp>
#include <map>

#include "blocks/side.hpp"
#include "device_timing.hpp"

namespace {

using namespace kiln;
using namespace kiln::kernels;

struct Arguments {
  std::optional<Device> device;
  /// The inputs, and then the output.
  std::vector<AnyTensor> tensors;
  /// Stands in for a product's second tensor.
  std::optional<Operand> packed;
  /// For what passes between unfused calls.
  std::optional<AnyTensor> between;
};

enum class Mode : int { usual, reproducible, tuned, blocks, tuned_blocks };

Arguments& arguments() {
  static Arguments all;
  return all;
}

template <class Action>
const char* guarded(const Action& action) {
  static std::string message;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

AnyTensor empty_tensor(Scalar type, std::span<const Index> shape) {
  Index size = 1;
  for (const Index extent : shape) {
    size *= extent;
  }
  return {arguments().device->empty({type}, size), {shape.begin(), shape.end()}};
}

AnyTensor converted(const AnyTensor& tensor, Scalar type) {
  if (tensor.storage().element_type().scalar == type) {
    return tensor;
  }
  AnyTensor other = empty_tensor(type, tensor.shape());
  convert(*arguments().device, tensor, other);
  return other;
}

/// The type in which the host holds a tensor.
Scalar on_host(Scalar type) {
  return type == Scalar::bf16 || type == Scalar::e4m3 ? Scalar::f32 : type;
}

void launch_on_arrays(std::string_view operation) {
  static const auto atomics = kernel("atomics", [](In<f32> x, In<i64> indices, InOut<f32> sums) {
    const auto i = absolute_pos();
    if_(i < x.size(), [&] { atomic_add(sums, indices[i], x[i]); });
  });
  const Device& device = *arguments().device;
  const std::vector<AnyTensor>& in = arguments().tensors;
  const AnyTensor& out = in.back();
  if (operation == "sort") {
    sort(device, in[0], -1, out);
  } else if (operation == "top_k") {
    top_k(device, in[0], -1, out, {.positions = empty_tensor(Scalar::i64, out.shape())});
  } else if (operation == "conv2d") {
    conv2d(device, in[0], in[1], out,
           {.stride = in[0].shape()[1] / out.shape()[1],
            .padding = in[1].shape()[1] / 2,
            .channels_last = true});
  } else if (operation == "fft") {
    fft(device, in[0], -1, out);
  } else if (operation == "scatter_add") {
    device.stream().fill(out.storage().as<f32>(), 0);
    scatter_add(device, in[0], 0, in[1], out);
  } else if (operation == "atomics") {
    device.stream().fill(out.storage().as<f32>(), 0);
    atomics.launch(device, Grid::covering(in[0].size()), in[0].storage(), in[1].storage(),
                   out.storage());
  } else {
    throw UsageError("Kiln's side has no " + std::string(operation));
  }
}

void launch(std::string_view operation, int axis) {
  const Device& device = *arguments().device;
  const std::vector<AnyTensor>& in = arguments().tensors;
  const AnyTensor& out = in.back();
  if (arguments().packed) {
    matmul(device, in[0], *arguments().packed, out);
  } else if (operation == "matmul") {
    matmul(device, in[0], in[1], out);
  } else if (operation == "matmul_gelu") {
    matmul(device, in[0], in[1], Destination::activated(out, in[2], Activation::gelu));
  } else if (operation == "swiglu") {
    std::optional<AnyTensor>& gates = arguments().between;
    gates = gates ? gates : empty_tensor(out.storage().element_type().scalar, out.shape());
    matmul(device, in[0], in[1], *gates);
    matmul(device, in[0], in[2], out);
    map(device, {*gates, out}, out, [](Val<f32> g, Val<f32> u) { return g / (1 + exp(-g)) * u; });
  } else if (operation == "sum") {
    sum(device, in[0], axis, out);
  } else if (operation == "argmax") {
    argmax(device, in[0], axis, out);
  } else if (operation == "scan") {
    scan(device, in[0], axis, out);
  } else if (operation == "softmax") {
    softmax(device, in[0], axis, out);
  } else if (operation == "layer_norm") {
    layer_norm(device, in[0], out, {.weight = in[1], .bias = in[2]});
  } else if (operation == "rms_norm") {
    rms_norm(device, in[0], out, {.weight = in[1]});
  } else if (operation == "attention") {
    attention(device, in[0], in[1], in[2], out, {.causal = Causal::from_end});
  } else {
    launch_on_arrays(operation);
  }
}

struct Design {
  MatmulOptions options;
  bool stores_boxes = false;

  /// Why it cannot take the arguments; else it queues the product.
  std::optional<Refusal> launch() const {
    const Device& device = *arguments().device;
    const std::vector<AnyTensor>& all = arguments().tensors;
    return plan_matmul(device.target(), all[0], all[1], options)
        .launch(device, stores_boxes ? Destination::tensor_map(all[2]) : Destination(all[2]));
  }
};

/// The choices of a matmul by groups, by name.
std::map<std::string, Design> all_designs(const Target& target) {
  std::map<std::string, Design> all;
  if (!target.has(Feature::box_copies)) {
    return all;
  }
  for (const Index width : {128, 256}) {
    for (const u32 cluster : {0, 1, 2}) {
      for (const int stages : {3, 4}) {
        const std::string name = "128x" + std::to_string(width) + ", " + std::to_string(stages) +
                                 " stages" + (cluster > 0 ? ", persistent" : "") +
                                 (cluster > 1 ? " in pairs" : "");
        MatmulOptions options = {.stages = stages,
                                 .stage = {128, width, 64},
                                 .tile = {64, width},
                                 .scope = Scope::group,
                                 .persistent_cubes = cluster > 0 ? target.multiprocessors : 0};
        if (cluster > 0) {
          options.cluster = cluster;
        }
        all[name] = {options};
        // Persistent cubes store by TMA anyway.
        if (cluster == 0) {
          all[name + ", TMA stores"] = {options, true};
        }
      }
    }
  }
  return all;
}

const std::map<std::string, Design>& designs() {
  static const auto all = all_designs(arguments().device->target());
  return all;
}

/// So that the next run cannot pass by writing nothing.
void spoil_output() {
  arguments().device->stream().fill(arguments().tensors.back().storage().as<u8>(), 0xff);
}

}  // namespace

extern "C" {

const char* bench_open(const char* device) {
  return guarded([&] { arguments().device = Device::open(device); });
}

/// Drops the last case's tensors.
const char* bench_clear() {
  return guarded([&] { arguments() = {arguments().device}; });
}

const char* bench_add(const char* type_name, int rank, const Index* shape,
                      const std::byte* values) {
  return guarded([&] {
    const std::map<std::string, Scalar> types = {
        {"f32", Scalar::f32}, {"bf16", Scalar::bf16}, {"e4m3", Scalar::e4m3}, {"i64", Scalar::i64}};
    const Scalar type = types.at(type_name);
    const AnyTensor tensor = empty_tensor(on_host(type), {shape, size_t(rank)});
    tensor.storage().write_bytes({values, tensor.size() * size_of({on_host(type)})});
    arguments().tensors.push_back(converted(tensor, type));
  });
}

/// Makes the matrix that was added last a transposed view.
const char* bench_transpose_last() {
  return guarded([&] { arguments().tensors.back() = arguments().tensors.back().permute({1, 0}); });
}

/// Packs the matrix that was added last to 4 bits, with a scale for each `block` of a column.
const char* bench_quantize_last(int block) {
  return guarded([&] {
    arguments().packed =
        quantized(*arguments().device, arguments().tensors.back(),
                  {.bits = 4, .column_major = true, .block_rows = block, .block_columns = 1});
  });
}

/// On a GPU it only queues the work.
const char* bench_run(const char* operation, int axis, Mode mode) {
  return guarded([&] {
    const Reproducible reproducible(mode == Mode::reproducible);
    std::optional<Tuning> tuning;
    if (mode == Mode::tuned || mode == Mode::tuned_blocks) {
      tuning.emplace();
    }
    if (mode >= Mode::blocks) {
      bench::blocks::launch(*arguments().device, operation, arguments().tensors,
                            tuning.has_value());
    } else {
      launch(operation, axis);
    }
    if (arguments().device->target().backend == Backend::cpu) {
      arguments().device->wait();
    }
  });
}

/// Gives their names, a line each, and no error.
const char* bench_designs() {
  static std::string names;
  names.clear();
  for (const auto& named : designs()) {
    names += named.first + "\n";
  }
  return names.c_str();
}

/// Queues the product. The error of a design that does not suit it starts with "refused: ".
const char* bench_design(const char* name) {
  return guarded([&] {
    if (const auto refusal = designs().at(name).launch()) {
      throw UsageError("refused: " + refusal->reason);
    }
  });
}

/// Spoils the output, and waits.
const char* bench_spoil() {
  return guarded([&] {
    spoil_output();
    arguments().device->wait();
  });
}

/// Reads the output, and then spoils it.
const char* bench_take(std::byte* values) {
  return guarded([&] {
    const AnyTensor& output = arguments().tensors.back();
    const AnyBuffer result =
        converted(output, on_host(output.storage().element_type().scalar)).storage();
    result.read_bytes({values, result.size() * size_of(result.element_type())});
    spoil_output();
  });
}

const char* bench_stream(void** native) {
  return guarded([&] { *native = native_stream(arguments().device->stream()); });
}

/// Times so many sides on that stream. `queue` queues one run of a side, or gives false.
const char* bench_time(bool (*queue)(int side), int count, int rehearses, double* ms) {
  return guarded([&] {
    std::vector<bench::QueueRun> sides(count);
    for (int side = 0; side < count; ++side) {
      sides[side] = [=] {
        if (!queue(side)) {
          throw UsageError("a side failed while it was being timed");
        }
      };
    }
    const auto method = rehearses != 0 ? bench::rehearsal : bench::DeviceMethod();
    std::ranges::copy(bench::device_ms(arguments().device->stream(), sides, method), ms);
  });
}
}
