#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iostream>

#include "runtime/fixtures.hpp"
#include "runtime/process/cores.hpp"
#include "support/float_mode.hpp"
#include "support/shell.hpp"

using namespace test;

namespace {

constexpr Index page = 4096;

/// The CPU device with several worker threads, however few cores this machine has.
Device cpu_with_threads(const char* count) {
  setenv("KILN_CPU_THREADS", count, 1);
  const Device device = Device::open("cpu");
  unsetenv("KILN_CPU_THREADS");
  return device;
}

std::vector<pid_t> all_threads() {
  std::vector<pid_t> ids;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    ids.push_back(std::stoi(task.path().filename()));
  }
  return ids;
}

/// The CPU quota that is read from a tree with these files.
std::optional<unsigned> quota_of(const std::map<std::string, std::string>& files) {
  const TemporaryFolder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    std::ofstream(root.path() / name) << text << '\n';
  }
  return detail::cgroup_cpu_quota(root.path());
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
  const Device device = cpu_with_threads("4");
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
  const Device device = cpu_with_threads("4");
  const auto overrun = kernel("overrun", [](Out<u32> y) { y[absolute_pos()] = 1; });
  const auto y = device.empty<u32>(Index{32} * 10001);
  for (int run = 0; run < 20; ++run) {
    overrun.launch(device, Grid{20000, 32}, y);
    CHECK_THROWS_WITH(device.wait(), says("(cube 10001, unit 0)"));
  }
}

TEST_CASE("kernels keep subnormals whatever the caller's float mode, which stays", "[cpu]") {
  const Device device = cpu_with_threads("4");
  const auto halve = kernel("halve", [](InOut<f32> y) { y[absolute_pos()] *= 0.5; });
  const auto y = device.upload(std::vector<u32>(1 << 18, 4));
  const unsigned usual = test::float_mode();
  test::set_float_mode(usual | test::flushing);
  // A new stream's thread inherits the mode.
  halve.launch(device.new_stream(), Grid::covering(y.size()), y.as<f32>());
  halve.launch(device, Grid::covering(y.size()), y.as<f32>());
  device.wait();
  const unsigned left = test::float_mode();
  test::set_float_mode(usual);
  CHECK((left & test::flushing) == test::flushing);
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
  const Device device = cpu_with_threads("4");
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

TEST_CASE("many streams share a few threads, and all finish with nobody waiting", "[cpu]") {
  const Device device = cpu_with_threads("2");
  const size_t before = all_threads().size();
  const auto y = device.upload(std::vector<u32>(120, 1));
  std::vector<Stream> streams;
  std::vector<Event> ends;
  Gate gate(device.stream());
  device.stream().fill(y, 2);
  for (Index i = 0; i < y.size(); ++i) {
    mix(streams.emplace_back(device.new_stream()), y.slice(i, 1), y.slice(i, 1), 0);
    ends.push_back(streams.back().mark());
  }
  gate.open();
  while (!std::ranges::all_of(ends, &Event::done)) {
    std::this_thread::yield();
  }
  CHECK(all_threads().size() <= before + 20);
  CHECK(y.read() == std::vector<u32>(120, 8));
}

TEST_CASE("a pinned caller gets the same device, whose threads use every core", "[cpu]") {
  const Device usual = Device::open("cpu");
  const std::vector<pid_t> earlier = all_threads();
  cpu_set_t all;
  REQUIRE(sched_getaffinity(0, sizeof all, &all) == 0);
  if (CPU_COUNT(&all) == 1) {
    std::cout << "SKIPPED: a pinned caller: this process has one core\n";
    return;
  }
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
  CHECK(Device::open("cpu") == usual);
  const Device device = cpu_with_threads("3");
  const auto y = device.upload(counting(1 << 16));
  mix(device.stream(), y, y, 1);
  device.wait();
  REQUIRE(sched_setaffinity(0, sizeof all, &all) == 0);
  int started = 0;
  for (const pid_t thread : all_threads()) {
    if (std::ranges::count(earlier, thread) == 0 &&
        sched_getaffinity(thread, sizeof one, &one) == 0) {
      CHECK(CPU_EQUAL(&one, &all));
      ++started;
    }
  }
  CHECK(started >= 3);
}

TEST_CASE("the CPU quota is the least of a cgroup and those above it, rounded up", "[cpu]") {
  CHECK_FALSE(quota_of({}));

  std::map<std::string, std::string> unified = {
      {"proc/self/cgroup", "0::/pods/one/app"},
      {"proc/self/mountinfo",
       "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
       "30 20 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate"},
      {"sys/fs/cgroup/pods/other/cpu.max", "100000 100000"},
      {"sys/fs/cgroup/pods/one/app/cpu.max", "max 100000"}};
  CHECK_FALSE(quota_of(unified));
  unified["sys/fs/cgroup/pods/cpu.max"] = "250000 100000";
  unified["sys/fs/cgroup/pods/one/cpu.max"] = "800000 100000";
  CHECK(quota_of(unified) == 3U);
  unified["sys/fs/cgroup/cpu.max"] = "5000 100000";
  CHECK(quota_of(unified) == 1U);

  // As in a container, whose own group is what is mounted.
  std::map<std::string, std::string> separate = {
      {"proc/self/cgroup", "4:cpuset:/\n3:cpu,cpuacct:/docker/abc\n0::/"},
      {"proc/self/mountinfo",
       "31 30 0:27 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
       "32 30 0:28 /docker/abc /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct"},
      {"cg/cpu,cpuacct/cpu.cfs_quota_us", "-1"},
      {"cg/cpu,cpuacct/cpu.cfs_period_us", "50000"}};
  CHECK_FALSE(quota_of(separate));
  separate["cg/cpu,cpuacct/cpu.cfs_quota_us"] = "200000";
  CHECK(quota_of(separate) == 4U);
}
