#include "conformance/support/harness.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <numeric>

#include "core/settings.hpp"

namespace conformance {
namespace {

constexpr int skipped = 77;

Device open_or_skip() {
  try {
    return Device::open();
  } catch (const DeviceError& error) {
    fmt::print("SKIPPED: the conformance suite: {}\n", error.what());
    std::exit(skipped);
  }
}

}  // namespace

const Device& device() {
  static const Device opened = open_or_skip();
  return opened;
}

std::string next_fault() {
  std::string message = "no fault";
  try {
    device().wait();
  } catch (const UsageError& error) {
    message = error.what();
  }
  CHECK_NOTHROW(device().wait());
  return message;
}

std::vector<u64> seeds(u64 usual) {
  constexpr u64 most = 1'000'000;
  std::vector<u64> all(number_setting("KILN_TEST_SEEDS", 1, most).value_or(usual));
  std::iota(all.begin(), all.end(), number_setting("KILN_TEST_FIRST_SEED", 0, most).value_or(0));
  return all;
}

AnyBuffer sentinels(ElementType type, Index size) {
  AnyBuffer buffer = device().empty(type, size);
  buffer.write_bytes(std::vector(size * size_of(type), std::byte(u8(sentinel_bits))));
  return buffer;
}

AnyBuffer upload(const Numbers& numbers) {
  const size_t step = size_of({numbers.type});
  std::vector<std::byte> bytes(numbers.bits.size() * step);
  for (size_t i = 0; i < numbers.bits.size(); ++i) {
    std::memcpy(&bytes[i * step], &numbers.bits[i], step);
  }
  AnyBuffer buffer = device().empty({numbers.type}, numbers.size());
  buffer.write_bytes(bytes);
  return buffer;
}

AnyBuffer counting(Scalar type, Index size, i64 first) {
  Numbers numbers{type};
  for (Index i = 0; i < size; ++i) {
    numbers.bits.push_back(from_integer(type, first + i));
  }
  return upload(numbers);
}

Numbers download(const AnyBuffer& buffer) {
  const ElementType element = buffer.element_type();
  const size_t step = size_of({element.scalar});
  Numbers numbers{element.scalar, std::vector<u64>(buffer.size() * element.width)};
  std::vector<std::byte> bytes(numbers.bits.size() * step);
  buffer.read_bytes(bytes);
  for (size_t i = 0; i < numbers.bits.size(); ++i) {
    std::memcpy(&numbers.bits[i], &bytes[i * step], step);
  }
  return numbers;
}

void expect_bits(const AnyBuffer& buffer, const std::vector<u64>& wanted,
                 const std::function<std::string(Index)>& describe, Here here,
                 const std::function<bool(Index, u64)>& excuses) {
  constexpr int most_shown = 6;
  const Numbers got = download(buffer);
  INFO(here.file_name() << ":" << here.line() << ", on " << to_string(buffer.element_type()));
  REQUIRE(got.bits.size() == wanted.size());
  int wrong_elements = 0;
  std::string report;
  for (Index i = 0; i < got.size(); ++i) {
    const bool is_right = same_number(got.type, got.bits[i], wanted[i]) ||
                          is_flushed(got.type, got.bits[i], wanted[i]) ||
                          (excuses && excuses(i, got.bits[i]));
    if (!is_right && ++wrong_elements <= most_shown) {
      report += fmt::format("[{}] {}is {}, not {}\n", i, describe ? describe(i) + " " : "",
                            show(got.type, got.bits[i]), show(got.type, wanted[i]));
    }
  }
  INFO(report);
  CHECK(wrong_elements == 0);
}

void expect_same_function(const std::vector<i32>& inputs, Val<i32> (*on_device)(const Val<i32>&),
                          i32 (*on_host)(i32), Here here) {
  const auto count = Index(inputs.size());
  const Index constants = std::min<Index>(count, 3);
  const auto three_ways = compose_kernel(
      "three_ways", [=](In<i32> x, Out<i32> varying, Out<i32> uniform, Out<i32> constant) {
        varying[absolute_pos()] = on_device(x[(unit_pos() + cube_pos()) % count]);
        uniform[absolute_pos()] = on_device(x[cube_pos()]);
        if_(absolute_pos() == 0, [&] {
          for (Index i = 0; i < constants; ++i) {
            constant[i] = on_device(inputs[i]);
          }
        });
      });
  const auto varying = sentinels<i32>(count * count);
  const auto uniform = sentinels<i32>(count * count);
  const auto constant = sentinels<i32>(constants);
  launch(three_ways, Grid{count, count}, upload(inputs), varying, uniform, constant);

  const auto check = [&](const Buffer<i32>& results, const char* form, const auto& input_at) {
    std::vector<u64> wanted(results.size());
    for (Index i = 0; i < results.size(); ++i) {
      wanted[i] = to_bits(on_host(inputs[input_at(i)]));
    }
    const auto describe = [&](Index i) {
      return fmt::format("f({} {})", form, inputs[input_at(i)]);
    };
    expect_bits(results, wanted, describe, here);
  };
  check(varying, "varying", [&](Index i) { return (i + i / count) % count; });
  check(uniform, "uniform", [&](Index i) { return i / count; });
  check(constant, "constant", [](Index i) { return i; });
}

void expect_same_function(Val<i32> (*on_device)(const Val<i32>&), i32 (*on_host)(i32), Here here) {
  expect_same_function({7, 0, 4, 13, -1, 2, 16, 9, 1, 6, -3, 11, 3, 17, 8, 14, 5, -2, 10, 15, 12},
                       on_device, on_host, here);
}

void expect_results(const std::vector<i32>& inputs,
                    std::vector<Val<i32>> (*body)(const std::vector<Val<i32>>&),
                    const std::vector<i32>& wanted, Here here) {
  constexpr Index units = 3;
  const auto count = Index(inputs.size());
  const auto results = Index(wanted.size());
  const auto three_ways = compose_kernel("known_answers", [=](In<i32> x, Out<i32> out) {
    std::array<std::vector<Val<i32>>, 3> forms;
    for (Index i = 0; i < count; ++i) {
      forms[0].emplace_back(inputs[i]);
      forms[1].emplace_back(x[i]);
      forms[2].emplace_back(x[unit_pos() * count + i]);
    }
    for (Index form = 0; form < 3; ++form) {
      const std::vector<Val<i32>> values = body(forms[form]);
      for (Index i = 0; i < results; ++i) {
        out[(form * units + unit_pos()) * results + i] = values.at(i);
      }
    }
  });
  std::vector<i32> repeated;
  for (Index unit = 0; unit < units; ++unit) {
    repeated.insert(repeated.end(), inputs.begin(), inputs.end());
  }
  const auto out = sentinels<i32>(3 * units * results);
  launch(three_ways, Grid{1, units}, upload(repeated), out);
  expect_each(out, [&](Index i) { return wanted[i % results]; }, here);
}

}  // namespace conformance
