#include "weights.hpp"

#include <cmath>
#include <kiln/kernels.hpp>
#include <set>

#include "common/files.hpp"

namespace llama {
namespace {

using namespace kiln;
using common::in_quotes;
using kernels::GgufFormat;
using Names = std::vector<std::string>;

/// A format is of plain numbers, of blocks, or only known by its name.
struct Format {
  /// The bytes of a row of that many values, or nothing if they are not whole blocks.
  std::optional<Index> row_bytes(Index values) const {
    const kernels::GgufBlock block =
        blocks ? kernels::block_of(*blocks) : kernels::GgufBlock{1, plain == Scalar::f32 ? 4 : 2};
    if (values % block.values != 0)
      return std::nullopt;
    return values / block.values * block.bytes;
  }

  std::string name;
  std::optional<Scalar> plain;
  std::optional<GgufFormat> blocks;
};

/// By ggml's number for it.
Format format_of(u32 type) {
  static const std::map<u32, Format> formats = {{0, {"F32", Scalar::f32}},
                                                {1, {"F16", Scalar::f16}},
                                                {30, {"BF16", Scalar::bf16}},
                                                {2, {"Q4_0", {}, GgufFormat::q4_0}},
                                                {6, {"Q5_0", {}, GgufFormat::q5_0}},
                                                {8, {"Q8_0", {}, GgufFormat::q8_0}},
                                                {12, {"Q4_K", {}, GgufFormat::q4_k}},
                                                {14, {"Q6_K", {}, GgufFormat::q6_k}},
                                                {39, {"MXFP4", {}, GgufFormat::mxfp4}}};
  static const std::map<u32, std::string> others = {
      {3, "Q4_1"},   {7, "Q5_1"},    {9, "Q8_1"},     {10, "Q2_K"},   {11, "Q3_K"},
      {13, "Q5_K"},  {15, "Q8_K"},   {16, "IQ2_XXS"}, {17, "IQ2_XS"}, {18, "IQ3_XXS"},
      {19, "IQ1_S"}, {20, "IQ4_NL"}, {21, "IQ3_S"},   {22, "IQ2_S"},  {23, "IQ4_XS"},
      {24, "I8"},    {25, "I16"},    {26, "I32"},     {27, "I64"},    {28, "F64"},
      {29, "IQ1_M"}, {34, "TQ1_0"},  {35, "TQ2_0"},   {40, "NVFP4"},  {41, "Q1_0"}};
  if (formats.contains(type))
    return formats.at(type);
  return {others.contains(type) ? others.at(type) : "the unknown format " + std::to_string(type)};
}

std::string text_of(const std::vector<u64>& shape) {
  std::string text;
  for (const u64 extent : shape)
    text += (text.empty() ? "" : ", ") + std::to_string(extent);
  return "(" + text + ")";
}

void check_tensor(const Gguf& file, const std::string& name, const std::vector<Index>& shape) {
  const Gguf::Entry& entry = file.tensor(name);
  const Format format = format_of(entry.type);
  const std::string subject = "the tensor " + in_quotes(name),
                    holds = subject + " holds " + format.name;
  if (const std::vector<u64> expected(shape.begin(), shape.end()); entry.shape != expected)
    file.fail(subject + " has the shape " + text_of(entry.shape) + ", and the metadata asks for " +
              text_of(expected));
  if (!format.plain && shape.size() == 1)
    file.fail(holds + ", and a vector must hold F32, F16 or BF16");
  if (!format.plain && !format.blocks)
    file.fail(holds +
              ", and only F32, F16, BF16, Q8_0, Q5_0, Q4_0, Q6_K, Q4_K and MXFP4 are supported");
  const std::optional<Index> row_bytes = format.row_bytes(shape.back());
  if (!row_bytes)
    file.fail(holds + ", whose blocks do not divide its rows of " + std::to_string(shape.back()));
  file.check_room(name, *row_bytes * (shape.size() == 1 ? 1 : shape[0]));
}

std::string in_layer(Index layer, const std::string& part) {
  return "blk." + std::to_string(layer) + "." + part + ".weight";
}

void check_tensors(const Config& config, const Gguf& file) {
  std::set<std::string> used;
  const auto check = [&](const std::string& name, const std::vector<Index>& shape) {
    check_tensor(file, name, shape);
    used.insert(name);
  };
  const Index width = config.width, inner = config.inner_width;
  const Index queries = config.heads * config.head_size, keys = config.key_heads * config.head_size;
  check("token_embd.weight", {config.vocabulary, width});
  for (Index i = 0; i < config.layers; ++i) {
    check(in_layer(i, "attn_norm"), {width});
    check(in_layer(i, "attn_q"), {queries, width});
    check(in_layer(i, "attn_k"), {keys, width});
    check(in_layer(i, "attn_v"), {keys, width});
    check(in_layer(i, "attn_output"), {width, queries});
    check(in_layer(i, "ffn_norm"), {width});
    check(in_layer(i, "ffn_gate"), {inner, width});
    check(in_layer(i, "ffn_up"), {inner, width});
    check(in_layer(i, "ffn_down"), {width, inner});
  }
  check("output_norm.weight", {width});
  if (file.tensors().contains("output.weight"))
    check("output.weight", {config.vocabulary, width});
  if (file.tensors().contains("rope_freqs.weight"))
    check("rope_freqs.weight", {config.head_size / 2});
  // To leave out a bias, say, would give wrong text and no sign of it.
  for (const auto& [name, entry] : file.tensors()) {
    if (!used.contains(name))
      file.fail("it has the tensor " + in_quotes(name) + ", which is not supported");
  }
}

/// rope_freqs.weight has a divisor for each frequency, by which Llama 3.1 reaches longer texts.
std::vector<double> read_frequencies(const Config& config, const Gguf& file) {
  const std::string name = "rope_freqs.weight";
  std::vector<float> divisors(config.head_size / 2, 1);
  if (file.tensors().contains(name)) {
    if (const Format format = format_of(file.tensor(name).type); format.plain != Scalar::f32)
      file.fail("the tensor " + in_quotes(name) + " holds " + format.name + ", and not F32");
    file.read(name, std::as_writable_bytes(std::span(divisors)));
  }
  std::vector<double> frequencies;
  for (const float divisor : divisors) {
    if (!std::isfinite(divisor) || divisor <= 0)
      file.fail("the tensor " + in_quotes(name) + " must be positive and finite");
    const double exponent = -double(frequencies.size()) / double(divisors.size());
    frequencies.push_back(std::pow(config.rope_base, exponent) / divisor / config.rope_scale);
  }
  return frequencies;
}

/// Takes tensors that were checked to the device.
struct Loader {
  /// Tensors of one format and one length of row, one below the other. Blocks come as bytes.
  AnyTensor rows(const Names& names) const {
    const Gguf::Entry& first = file.tensor(names[0]);
    const Format format = format_of(first.type);
    const Index columns = Index(first.shape.back()), row_bytes = *format.row_bytes(columns);
    std::vector<std::byte> bytes;
    for (const std::string& name : names) {
      const std::vector<u64>& shape = file.tensor(name).shape;
      const std::size_t size = (shape.size() == 1 ? 1 : shape[0]) * row_bytes;
      bytes.resize(bytes.size() + size);
      file.read(name, std::span(bytes).last(size));
    }
    const AnyTensor tensor =
        device.empty(ElementType{format.plain.value_or(Scalar::u8)},
                     {std::ssize(bytes) / row_bytes, format.plain ? columns : row_bytes});
    tensor.storage().write_bytes(bytes);
    return tensor;
  }

  AnyTensor vector(const std::string& name) const { return rows({name}).reshape({-1}); }

  Operand matrix(const Names& names) const {
    const std::optional<GgufFormat> blocks = format_of(file.tensor(names[0]).type).blocks;
    return blocks ? kernels::gguf_operand(rows(names), *blocks) : Operand(rows(names));
  }

  Stacked stacked(const Names& names) const {
    Stacked operands;
    Names run;
    for (const std::string& name : names) {
      if (!run.empty() && file.tensor(name).type != file.tensor(run[0]).type)
        operands.push_back(matrix(std::exchange(run, {})));
      run.push_back(name);
    }
    operands.push_back(matrix(run));
    return operands;
  }

  Layer layer(Index i) const {
    return {vector(in_layer(i, "attn_norm")),
            stacked({in_layer(i, "attn_q"), in_layer(i, "attn_k"), in_layer(i, "attn_v")}),
            matrix({in_layer(i, "attn_output")}),
            vector(in_layer(i, "ffn_norm")),
            stacked({in_layer(i, "ffn_gate"), in_layer(i, "ffn_up")}),
            matrix({in_layer(i, "ffn_down")})};
  }

  const Device& device;
  const Gguf& file;
};

}  // namespace

Weights load_weights(const Device& device, const Config& config, const Gguf& file) {
  check_tensors(config, file);
  std::vector<double> frequencies = read_frequencies(config, file);
  const Loader load{device, file};
  const Operand tokens = load.matrix({"token_embd.weight"});
  std::vector<Layer> layers;
  for (Index i = 0; i < config.layers; ++i) {
    layers.push_back(load.layer(i));
    // An upload keeps a copy on the host until it is done.
    device.wait();
  }
  const bool is_tied = !file.tensors().contains("output.weight");
  return {tokens, std::move(layers), load.vector("output_norm.weight"),
          is_tied ? tokens : load.matrix({"output.weight"}), std::move(frequencies)};
}

}  // namespace llama
