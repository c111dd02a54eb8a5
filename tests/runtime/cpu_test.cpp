#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <algorithm>
#include <fstream>
#include <iostream>

#include "runtime/fixtures.hpp"

using namespace test;

namespace {

constexpr Index page = 4096;

/// With helpers, however few cores this machine has.
Device cpu_with_four_threads() {
  setenv("KILN_CPU_THREADS", "4", 1);
  const Device device = Device::open("cpu");
  unsetenv("KILN_CPU_THREADS");
  return device;
}

Index resident_pages(const Buffer<u8>& buffer) {
  std::vector<unsigned char> pages(buffer.size() / page);
  REQUIRE(mincore(detail::BufferAccess::range(buffer).region().host(), buffer.size(),
                  pages.data()) == 0);
  return std::ranges::count_if(pages, [](unsigned char state) { return (state & 1) != 0; });
}

/// The VmFlags line of the mapping that holds an address.
std::string mapping_flags(u64 address) {
  std::ifstream maps("/proc/self/smaps");
  bool inside = false;
  for (std::string line; std::getline(maps, line);) {
    char* rest = nullptr;
    const u64 begin = std::strtoull(line.c_str(), &rest, 16);
    if (*rest == '-') {
      inside = begin <= address && address < std::strtoull(rest + 1, nullptr, 16);
    } else if (inside && line.starts_with("VmFlags")) {
      return line;
    }
  }
  return {};
}

}  // namespace

TEST_CASE("a thread that waits runs the work itself", "[cpu]") {
  detail::StreamState& stream = detail::StreamAccess::state(Device::open("cpu").stream());
  std::thread::id runner;
  const auto note_thread = [](void* id) {
    *static_cast<std::thread::id*>(id) = std::this_thread::get_id();
  };
  for (int tries = 0; tries < 1000 && runner != std::this_thread::get_id(); ++tries) {
    stream.submit({detail::command::HostCall{note_thread, &runner}});
    stream.device().wait();
  }
  CHECK(runner == std::this_thread::get_id());
}

TEST_CASE("idle threads sleep", "[cpu]") {
  const Device device = cpu_with_four_threads();
  const auto y = device.upload(counting(1 << 16));
  mix(device.new_stream(), y, y, 1);
  device.wait();
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  rusage before{};
  rusage after{};
  getrusage(RUSAGE_SELF, &before);
  const std::clock_t start = std::clock();
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  getrusage(RUSAGE_SELF, &after);
  CHECK(after.ru_nvcsw - before.ru_nvcsw < 50);
  CHECK(std::clock() - start < CLOCKS_PER_SEC / 50);
}

TEST_CASE("the lowest faulting cube is reported, whichever thread ran it", "[cpu]") {
  const Device device = cpu_with_four_threads();
  const auto overrun = kernel("overrun", [](Out<u32> y) { y[absolute_pos()] = 1; });
  const auto y = device.empty<u32>(Index{32} * 10001);
  for (int run = 0; run < 20; ++run) {
    overrun.launch(device, Grid{20000, 32}, y);
    CHECK_THROWS_WITH(device.wait(), says("(cube 10001, unit 0)"));
  }
}

TEST_CASE("kernels keep subnormals whatever the caller's float mode, which stays", "[cpu]") {
  const Device device = cpu_with_four_threads();
  const auto halve = kernel("halve", [](InOut<f32> y) { y[absolute_pos()] *= 0.5; });
  const auto y = device.upload(std::vector<u32>(1 << 18, 4));
  const unsigned usual = _mm_getcsr();
  const unsigned flushing = usual | 0x8040;
  _mm_setcsr(flushing);
  // A new stream's thread inherits the mode.
  halve.launch(device.new_stream(), Grid::covering(y.size()), y.as<f32>());
  halve.launch(device, Grid::covering(y.size()), y.as<f32>());
  device.wait();
  const unsigned left = _mm_getcsr();
  _mm_setcsr(usual);
  CHECK((left & 0x8040) == 0x8040);
  CHECK(bool(y.read() == std::vector<u32>(1 << 18, 1)));
}

TEST_CASE("a huge buffer asks for huge pages, and holds only those that were touched", "[cpu]") {
  const Device device = Device::open("cpu");
  device.trim();
  const auto buffer = device.empty<u8>(Index{1} << 30);
  CHECK(resident_pages(buffer) == 0);
  device.stream().fill(buffer.slice(buffer.size() / 2, 1), 1);
  device.wait();
  CHECK(resident_pages(buffer) >= 1);
  CHECK(resident_pages(buffer) <= (2 << 20) / page);
  if (access("/sys/kernel/mm/transparent_hugepage", F_OK) == 0) {
    CHECK_THAT(mapping_flags(detail::BufferAccess::range(buffer).address()), says(" hg"));
  } else {
    std::cout << "SKIPPED: huge pages: this kernel has no transparent huge pages\n";
  }
}

TEST_CASE("a forked child finds the queued work done, and compiles and runs more", "[cpu][fork]") {
  const Device device = cpu_with_four_threads();
  const Stream stream = device.new_stream();
  const auto total = device.upload(std::vector<u32>{0});
  const auto sevens = device.upload(std::vector<u32>(1 << 16, 7));
  const auto in_child = kernel("in_child", [](InOut<u32> y) { y[absolute_pos()] += 1; });
  for (int i = 0; i < 10; ++i) {
    add_up(stream, total, sevens);
  }
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    alarm(60);
    in_child.launch(device, Grid::covering(sevens.size()), sevens);
    add_up(stream, total, sevens);
    // Without a wait, so that only a new thread can finish it.
    for (const Event added = stream.mark(); !added.done();) {
      std::this_thread::yield();
    }
    _exit(total.read()[0] == 78 << 16 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  add_up(stream, total, sevens);
  CHECK(total.read() == std::vector<u32>{77 << 16});
}
