// Copies between `cpu` and another device: that of KILN_DEVICE, or `check` if that is `cpu`.

#include "runtime/fixtures.hpp"

using namespace test;

namespace {

struct Sides {
  Device source = Device::open("cpu");
  Device target = Device::open().name() == "cpu" ? Device::open("check") : Device::open();
};

Sides either_way() {
  Sides sides;
  if (GENERATE(false, true)) {
    std::swap(sides.source, sides.target);
  }
  return sides;
}

/// More than two of the pieces that a copy is staged in.
constexpr Index long_size = (Index{17} << 20) / 4;

}  // namespace

TEST_CASE("a copy between devices follows the pending work on both", "[between]") {
  const auto [source, target] = either_way();
  const Stream stream = (GENERATE(false, true) ? source : target).new_stream();
  const auto from = source.upload(std::vector<u32>{1, 2, 3});
  const auto to = target.upload(std::vector<u32>{10, 20, 30, 40});
  const auto total = target.upload(std::vector<u32>{0});
  mix(source.new_stream(), from, from, 1);
  add_up(target.new_stream(), total, to);
  stream.copy(to.slice(1, 3), from);
  source.new_stream().fill(from, 0);
  mix(target.new_stream(), to, to, 0);
  CHECK(to.read() == std::vector<u32>{40, 20, 36, 52});
  CHECK(total.read() == std::vector<u32>{100});
  stream.copy(to.slice(0, 0), from.slice(0, 0));
}

TEST_CASE("a copy between devices does not overtake a stream that is held", "[between]") {
  const Device cpu = Device::open("cpu");
  const Device other = Sides().target;
  const auto there = other.upload(std::vector<u32>{1, 2});
  const auto here = cpu.upload(std::vector<u32>{3, 4});
  const Stream held = cpu.new_stream();
  Gate gate(held);
  const auto before = held.download(here);
  other.stream().copy(here, there);
  gate.open();
  CHECK(before.get() == std::vector<u32>{3, 4});
  CHECK(here.read() == std::vector<u32>{1, 2});
}

TEST_CASE("the pieces of a copy do not pile up behind a stream that is held", "[between]") {
  constexpr u64 mib = 1 << 20;
  const Device cpu = Device::open("cpu");
  const auto from = Sides().target.upload(std::vector<u8>(33 * mib, 7));
  const auto to = cpu.empty<u8>(from.size());
  const Stream held = cpu.new_stream();
  cpu.trim();
  const auto staged = [&state = detail::DeviceAccess::state(cpu)] {
    const detail::Lock lock = state.lock();
    return state.pool(detail::Space::staging).usage().reserved;
  };
  const u64 before = staged();
  Gate gate(held);
  const auto copying = std::async(std::launch::async, [&] { held.copy(to, from); });
  CHECK(copying.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout);
  gate.open();
  copying.wait();
  CHECK(staged() - before <= 17 * mib);
  CHECK(to.slice(to.size() - 1, 1).read() == std::vector<u8>{7});
}

TEST_CASE("a long copy between devices arrives whole, or after a fault not at all", "[between]") {
  const auto [source, target] = either_way();
  const std::vector<u32> values = counting(long_size);
  const auto from = source.upload(values);
  const auto to = target.empty<u32>(long_size);
  target.stream().copy(to, from);
  CHECK(std::ranges::equal(to.read(), values));

  source.stream().fill(from.slice(0, 1), 77);
  pick(source.new_stream(), from.slice(long_size - 1, 1), from.slice(0, 2), 5);
  CHECK_THROWS_WITH(target.stream().copy(to, from), says("kernel 'pick' read element 5"));
  CHECK(to.slice(0, 1).read() == std::vector<u32>{0});
  // As with a read, it is thrown once.
  target.stream().copy(to.slice(0, 1), from.slice(0, 1));
  CHECK(to.slice(0, 1).read() == std::vector<u32>{77});
}

TEST_CASE("a copy between devices checks its sides, and cannot be recorded", "[between]") {
  const Sides sides;
  const Stream stream = sides.source.stream();
  const auto from = sides.source.upload(counting(4));
  const auto to = sides.target.upload(counting(4));
  CHECK_THROWS_WITH(stream.copy(to.slice(0, 3), from), says("cannot copy 4 elements of u32 to 3"));
  CHECK_THROWS_WITH(stream.copy(to.as<f32>(), from), says("of u32 to 4 of f32"));
  CHECK_THROWS_WITH(stream.copy(to.slice(0, 2), to.slice(2, 2)),
                    says("cannot be queued on a stream of 'cpu'"));
  CHECK_THROWS_WITH(stream.record([&] { stream.copy(to, from); }),
                    says("a copy between devices cannot be recorded"));
}
