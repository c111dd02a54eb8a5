// What launches cost in memory. A program of its own, since it replaces `operator new`.

#include <unistd.h>

#include <atomic>
#include <fstream>
#include <iostream>

#include "kiln/kiln.hpp"
#include "support/catch.hpp"

using namespace kiln;

namespace {

std::atomic<u64> allocations = 0;
/// The code whose allocations count.
std::atomic<u64> counted_begin = 0;
std::atomic<u64> counted_end = ~u64{0};

/// A GPU's driver allocates as it likes.
void count_only_kiln() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("libkiln") != std::string::npos && line.find("r-x") != std::string::npos) {
      counted_begin = std::stoull(line, nullptr, 16);
      counted_end = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
    }
  }
}

const auto add = kernel("add", [](InOut<u32> y, In<u32> x) { y[cube_pos()] += x[0]; });

i64 resident_kib() {
  i64 total = 0;
  i64 resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * sysconf(_SC_PAGESIZE) / 1024;
}

}  // namespace

void* operator new(std::size_t bytes) {
  const auto caller = reinterpret_cast<u64>(__builtin_return_address(0));
  allocations += u64(counted_begin <= caller && caller < counted_end);
  if (void* memory = std::malloc(bytes + 1)) {
    return memory;
  }
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t) noexcept {
  std::free(memory);
}

TEST_CASE("a warm launch allocates nothing") {
  const Device device = Device::open();
  if (device.name() != "cpu") {
    count_only_kiln();
  }
  const Stream other = device.new_stream();
  const auto one = device.upload(std::vector<u32>{1});
  const auto y = device.upload(std::vector<u32>(4, 0));
  const Sequence sequence = other.record([&] { add.launch(other, Grid{4, 1}, y, one); });
  const auto allocations_of = [&](int rounds) {
    const u64 before = allocations;
    for (int round = 0; round < rounds; ++round) {
      add.launch(device, Grid{1, 1}, y, one);
      add.launch(other, Grid{4, 1}, y, one);
      other.replay(sequence);
      if (round % 1000 < 10) {
        device.wait();
      }
    }
    device.wait();
    return allocations - before;
  };
  CHECK(allocations_of(2000) > 0);
  CHECK(allocations_of(5000) == 0);
  CHECK(y.read()[0] == 3 * 7000);
}

TEST_CASE("a million launches with allocations leave memory flat") {
  constexpr u32 launches = 1'000'000;
  const Device device = Device::open();
  const std::array streams = {device.stream(), device.new_stream()};
  const auto total = device.upload(std::vector<u32>{0});
  i64 early_kib = 0;
  u64 most_reserved = 0;
  for (u32 i = 0; i < launches; ++i) {
    const Stream& stream = streams[i / 100 % 2];
    const auto ones = stream.empty<u32>(1 + i % 1000);
    stream.fill(ones.slice(0, 1), 1);
    add.launch(stream, Grid{1, 1}, total, ones);
    most_reserved = std::max(most_reserved, device.memory().reserved);
    early_kib = i == launches / 10 ? resident_kib() : early_kib;
  }
  const i64 growth_kib = resident_kib() - early_kib;
  std::cout << "On " << device.name() << " the process grew by " << growth_kib
            << " KiB after the first tenth. The pool held at most " << most_reserved << " bytes.\n";
  CHECK(total.read() == std::vector<u32>{launches});
  // One byte lost for each launch would be 879 KiB.
  CHECK(growth_kib < 512);
  CHECK(most_reserved < 1 << 20);
}
