// The `cuda` device on the emulator, with four GPUs. A test that crashes a GPU has one to itself.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/emulator.hpp"

using namespace test;

namespace {

/// A program that uses most of the driver's functions. Its result is 34.
u32 small_program(const Device& device) {
  const auto add = compose_kernel("add", [](InOut<u32> y, In<u32> x) { y[0] += x[0]; });
  const Stream stream = device.new_stream();
  const Event start = stream.mark();
  const auto x = device.upload(std::vector<u32>{10});
  const auto y = stream.empty<u32>(1);
  stream.fill(y, 0x104);
  stream.fill(y.as<u8>().slice(1, 1), 0);
  const Sequence twice = stream.record([&] {
    add.launch(stream, Grid{1, 1}, y, x);
    add.launch(stream, Grid{1, 1}, y, x);
  });
  stream.replay(twice);
  add.launch(device, Grid{1, 1}, y, x);
  stream.copy(x, y);
  stream.mark().seconds_since(start);
  return x.read()[0];
}

}  // namespace

TEST_CASE("the emulator is listed as one, and is never the default", "[.emulator]") {
  const std::vector<detail::DeviceStatus> devices = detail::list_devices();
  REQUIRE(devices.size() > 5);
  CHECK(devices[4].name == "cuda:3");
  CHECK(devices[4].available);
  CHECK_THAT(devices[4].description, says("an emulator for tests, not a GPU"));
  CHECK(Device::open() == Device::open("cuda:0"));
  unsetenv("KILN_DEVICE");
  CHECK(Device::open().name() == "cpu");
  setenv("KILN_DEVICE", "cuda", 1);
  CHECK_THROWS_WITH(Device::open("cuda:4"), says("'cuda:4' is missing: this machine has 4"));
}

TEST_CASE("the target fits the GPU, and has its limits", "[.emulator][.target]") {
  const std::map<std::string, std::pair<std::string, u64>> expected = {
      {"sm_75", {"sm_75", 64}},   {"sm_80", {"sm_80", 163}},   {"sm_87", {"sm_86", 163}},
      {"sm_90", {"sm_90a", 227}}, {"sm_100", {"sm_100", 227}}, {"sm_120", {"sm_120", 99}}};
  const char* architecture = std::getenv("KILN_EMULATOR_ARCH");
  const auto& [name, shared_kib] = expected.at(architecture != nullptr ? architecture : "sm_80");
  const Device device = Device::open("cuda");
  CHECK(device.target().name == name);
  CHECK(device.target().max_shared_bytes == shared_kib * 1024);
  CHECK(small_program(device) == 34);
}

TEST_CASE("GPUs work side by side, and refuse each other's objects", "[.emulator]") {
  const Stream first = Device::open("cuda:0").stream();
  const Stream second = Device::open("cuda:1").stream();
  const auto x = first.upload(std::vector<u32>{1, 2});
  const auto y = second.upload(std::vector<u32>{3, 4});
  mix(first, x, x, 0);
  mix(second, y, y, 0);
  CHECK(y.read() == std::vector<u32>{12, 16});
  CHECK(x.read() == std::vector<u32>{4, 8});
  const auto foreign = says("belongs to the device 'cuda:1', not to 'cuda:0'");
  CHECK_THROWS_WITH(first.download(y), says("the buffer") && foreign);
  CHECK_THROWS_WITH(first.wait_for(second.mark()), says("the event") && foreign);
  CHECK_THROWS_WITH(first.mark().seconds_since(second.mark()), foreign);
  CHECK_THROWS_WITH(first.replay(second.record([] {})), says("the sequence") && foreign);
  CHECK_THROWS_WITH(mix(first, x, y, 0), says("is not a buffer of the device 'cuda:0'"));
}

TEST_CASE("the caller's current context is left as it was found", "[.emulator]") {
  const Device device = Device::open("cuda");
  CUcontext own = nullptr;
  if (GENERATE(false, true)) {
    REQUIRE(EMULATOR(cuCtxCreate_v2)(&own, 0, 1) == CUDA_SUCCESS);
  }
  CHECK(small_program(device) == 34);
  EMULATOR(cuda_emulator_fail_call)("cuEventCreate", 1, CUDA_ERROR_UNKNOWN);
  CHECK_THROWS_WITH(device.stream().mark(), says("cuEventCreate"));
  device.trim();
  CUcontext current = nullptr;
  REQUIRE(EMULATOR(cuCtxGetCurrent)(&current) == CUDA_SUCCESS);
  CHECK(current == own);
  if (own != nullptr) {
    EMULATOR(cuCtxDestroy_v2)(own);
  }
}

TEST_CASE("a kernel gets more than 48 KiB of shared memory", "[.emulator]") {
  const auto far_end = kernel("far_end", [](Out<u32> y) {
    auto wide = shared<u32>(16000);
    auto me = unit_pos();
    wide[15999 - me * 500] = cast<u32>(me);
    sync_cube();
    y[me] = wide[499 + me * 500];
  });
  const Device device = Device::open("cuda");
  const auto y = device.empty<u32>(32);
  far_end.launch(device, Grid{1, 32}, y);
  std::vector<u32> expected = counting(32);
  std::ranges::reverse(expected);
  CHECK(y.read() == expected);
}

TEST_CASE("a kernel does not see that its grid was split", "[.emulator]") {
  const auto number = kernel("number", [](Out<u32> y) {
    y[cube_pos()] = cast<u32>(cube_pos_y() + cube_count_y() - 66000);
  });
  const Device device = Device::open("cuda");
  const auto y = device.empty<u32>(66000);
  const u64 launches = EMULATOR(cuda_emulator_call_count)("cuLaunchKernel");
  number.launch(device, Grid{{1, 66000}, 1}, y);
  CHECK(EMULATOR(cuda_emulator_call_count)("cuLaunchKernel") == launches + 2);
  CHECK(bool(y.read() == counting(66000)));
}

TEST_CASE("a sequence is replayed as one graph", "[.emulator]") {
  const Stream stream = Device::open("cuda").stream();
  const auto y = stream.upload(std::vector<u32>{1});
  const Sequence sequence = stream.record([&] {
    mix(stream, y, y, 0);
    mix(stream, y, y, 0);
  });
  const auto count = EMULATOR(cuda_emulator_call_count);
  const std::pair before(count("cuGraphLaunch"), count("cuLaunchKernel"));
  stream.replay(sequence);
  CHECK(count("cuGraphLaunch") == before.first + 1);
  CHECK(count("cuLaunchKernel") == before.second);
  CHECK(y.read() == std::vector<u32>{16});
}

TEST_CASE("PTX that the driver rejects gives an error with its log", "[.emulator]") {
  const Binary binary = {.kernel_name = "broken",
                         .entry = "broken",
                         .code =
                             ".version 7.0\n.target sm_75\n.address_size 64\n"
                             ".visible .entry broken() { frobnicate; ret; }\n"};
  CHECK_THROWS_WITH(detail::DeviceAccess::state(Device::open("cuda")).load(binary),
                    says("failed to load kernel 'broken'") && says("CUDA_ERROR_INVALID_PTX") &&
                        says("frobnicate"));
}

TEST_CASE("a failed driver call is an error or does no harm, and the GPU works on", "[.emulator]") {
  const char* name = GENERATE(
      "cuCtxPushCurrent", "cuMemAllocAsync", "cuMemFreeAsync", "cuStreamSynchronize",
      "cuMemHostAlloc", "cuMemHostGetDevicePointer", "cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync",
      "cuMemcpyDtoDAsync", "cuMemsetD8Async", "cuMemsetD32Async", "cuModuleLoadDataEx",
      "cuModuleGetFunction", "cuLaunchKernel", "cuStreamCreate", "cuStreamWaitEvent",
      "cuEventCreate", "cuEventRecord", "cuEventSynchronize", "cuEventElapsedTime",
      "cuStreamBeginCapture", "cuStreamEndCapture", "cuGraphInstantiateWithFlags", "cuGraphLaunch");
  const Device device = Device::open("cuda");
  const auto count = EMULATOR(cuda_emulator_call_count);
  const auto plant = EMULATOR(cuda_emulator_fail_call);
  int errors = 0;
  // Each of the program's calls of that name fails in turn, and then none does.
  for (u64 nth = 1, calls = 1; nth <= calls + 1; ++nth) {
    CAPTURE(name, nth);
    device.wait();
    device.trim();
    const u64 before = count(name);
    plant(name, nth, CUDA_ERROR_UNKNOWN);
    try {
      const u32 result = small_program(device);
      device.trim();
      CHECK(result == 34);
    } catch (const DeviceError& error) {
      CHECK_THAT(error.what(), says("'cuda:0' failed") && says(name) && says("CUDA_ERROR_UNKNOWN"));
      ++errors;
    }
    calls = count(name) - before;
    plant(name, 0, 0);
    REQUIRE(device.memory().live == 0);
  }
  CHECK(errors > 0);
}

TEST_CASE("an allocation that the driver refuses is tried again after a trim", "[.emulator]") {
  const Device device = Device::open("cuda");
  const auto plant = EMULATOR(cuda_emulator_fail_call);
  device.trim();
  device.empty<u8>(4096);
  plant("cuMemAllocAsync", 1, CUDA_ERROR_OUT_OF_MEMORY);
  const auto second_try = device.empty<u8>(256);
  CHECK(device.memory().reserved == 256);
  device.wait();
  plant("cuMemAllocAsync", 1, CUDA_ERROR_OUT_OF_MEMORY);
  plant("cuMemAllocAsync", 2, CUDA_ERROR_OUT_OF_MEMORY);
  CHECK_THROWS_WITH(device.empty<u8>(256), says("'cuda:0' is out of memory for 256 bytes"));
}

TEST_CASE("a forked child is told that it cannot use the GPU", "[.emulator][fork]") {
  const auto buffer = Device::open("cuda").upload(counting(3));
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    alarm(60);
    try {
      buffer.read();
    } catch (const DeviceError& error) {
      _exit(says("opened before fork()").match(error.what()) ? 0 : 2);
    }
    _exit(1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(buffer.read() == counting(3));
}

TEST_CASE("nothing reads as success after a kernel has crashed the GPU", "[.emulator]") {
  const Device device = Device::open("cuda:2");
  const Stream stream = device.new_stream();
  const auto stray =
      kernel("stray", [](Out<u32> y, Val<Index> at) { y[at] = 1; }, {.checked = false});
  const auto y = device.upload(counting(4));
  stray.launch(stream, Grid{1, 1}, y, 1 << 20);
  const Download<u32> result = device.stream().download(y);
  const auto crashed = says("CUDA_ERROR_ILLEGAL_ADDRESS");
  CHECK_THROWS_WITH(stream.wait(), says("'cuda:2' failed") && crashed);
  CHECK_THROWS_WITH(result.get(), crashed);
  CHECK_THROWS_WITH(y.read(), crashed);
  CHECK_THROWS_WITH(device.wait(), crashed);
  CHECK(small_program(Device::open("cuda:1")) == 34);
}

TEST_CASE("a dropped event between streams gives a wrong result", "[.emulator]") {
  const Device device = Device::open("cuda:3");
  const auto drop_waits = EMULATOR(cuda_emulator_drop_waits);
  const auto value_seen_across_streams = [&] {
    const Stream producer = device.new_stream();
    const auto buffer = device.upload(std::vector<u32>{1});
    device.wait();
    producer.fill(buffer, 2);
    return buffer.read()[0];
  };
  CHECK(value_seen_across_streams() == 2);
  CHECK(count_wrong_results(device, 1, false) == 0);
  drop_waits(1);
  CHECK(value_seen_across_streams() == 1);

  // The random work notices too: by a wrong value, or by a copy from memory that was freed early.
  drop_waits(1000);
  bool noticed = false;
  try {
    noticed = count_wrong_results(device, 1, false) > 0;
  } catch (const DeviceError& error) {
    noticed = says("CUDA_ERROR_ILLEGAL_ADDRESS").match(error.what());
  }
  drop_waits(0);
  CHECK(noticed);
}
