#include <atomic>
#include <set>

#include "harness.hpp"

using namespace test;

namespace {

/// A word that the host can watch without asking the driver.
struct Watched {
  Watched() {
    void* pinned = nullptr;
    ok(cuMemAllocHost_v2(&pinned, 4));
    ok(cuMemHostGetDevicePointer_v2(&address, pinned, 0));
    word = static_cast<std::uint32_t*>(pinned);
    *word = 0;
  }

  std::uint32_t* word = nullptr;
  CUdeviceptr address = 0;
};

/// A kernel that appends a decimal digit to the word at `out`.
CUfunction appender(int digit) {
  return load(kernel_text("ld.u32 r0, [out]; mad.lo.u32 r0, r0, 10, " + std::to_string(digit) +
                          "; st.u32 [out], r0;"));
}

CUgraphExec instantiate(CUgraph graph) {
  CUgraphExec exec = nullptr;
  ok(cuGraphInstantiateWithFlags(&exec, graph, 0));
  ok(cuGraphDestroy(graph));
  return exec;
}

}  // namespace

TEST_CASE("work is done only as far as something waits for it") {
  const Context context;
  const Watched out;
  CUstream stream = make_stream();
  ok(launch(appender(1), out.address, 1, stream));
  CUevent middle = record(stream);
  ok(launch(appender(2), out.address, 1, stream));
  ok(cuStreamSynchronize(nullptr));
  CHECK(*out.word == 0);
  ok(cuEventSynchronize(middle));
  CHECK(*out.word == 1);
  CHECK(cuStreamQuery(stream) == CUDA_ERROR_NOT_READY);
  for (int polls = 0; polls < 10 && cuStreamQuery(stream) == CUDA_ERROR_NOT_READY; ++polls) {
  }
  CHECK(*out.word == 12);

  CUevent end = record(stream);
  float milliseconds = -1;
  CHECK(cuEventElapsedTime(&milliseconds, middle, end) == CUDA_ERROR_NOT_READY);
  ok(cuEventSynchronize(end));
  ok(cuEventElapsedTime(&milliseconds, middle, end));
  CHECK(milliseconds >= 0);
}

TEST_CASE("a dropped event between streams gives a wrong result") {
  const bool dropped = GENERATE(false, true);
  const Context context;
  const Watched out;
  CUstream first = make_stream();
  CUstream second = make_stream();
  cuda_emulator_drop_waits(dropped ? 1 : 0);
  ok(launch(appender(1), out.address, 1, first));
  ok(cuStreamWaitEvent(second, record(first), 0));
  ok(launch(appender(2), out.address, 1, second));
  ok(cuStreamSynchronize(second));
  ok(cuCtxSynchronize());
  CHECK(*out.word == (dropped ? 21 : 12));
}

TEST_CASE("independent streams run in either order") {
  const Context context;
  std::set<std::uint32_t> orders;
  for (int trial = 0; trial < 32; ++trial) {
    const Watched out;
    ok(launch(appender(1), out.address, 1, make_stream()));
    ok(launch(appender(2), out.address, 1, make_stream()));
    ok(cuCtxSynchronize());
    orders.insert(*out.word);
  }
  CHECK(orders == std::set<std::uint32_t>{12, 21});
}

TEST_CASE("the legacy stream orders itself against blocking streams alone") {
  const Context context;
  const CUdeviceptr out = upload({0});
  ok(launch(appender(9), out, 1, make_stream()));
  ok(launch(appender(1), out, 1));
  ok(launch(appender(2), out, 1, make_stream(0)));
  CHECK(download(out, 1) == Words{12});
}

TEST_CASE("an upload stages pageable memory at once and reads pinned memory late") {
  const Context context;
  const Watched pinned;
  std::uint32_t pageable = 0;
  const CUdeviceptr out = upload({5, 5});
  ok(cuMemcpyHtoDAsync_v2(out, &pageable, 4, nullptr));
  ok(cuMemcpyHtoDAsync_v2(out + 4, pinned.word, 4, nullptr));
  pageable = *pinned.word = 1;
  CHECK(download(out, 2) == Words{0, 1});
}

TEST_CASE("freeing memory under queued work faults") {
  const Context context;
  const CUdeviceptr out = upload({0});
  const bool is_kernel = GENERATE(false, true);
  ok(is_kernel ? launch(appender(1), out, 1) : cuMemsetD8Async(out, 0, 4, nullptr));
  ok(cuMemFree_v2(out));
  refused(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS,
          is_kernel ? "freed or stray device memory" : "freed before it ran");
}

TEST_CASE("a full queue makes its oldest work run") {
  const Context context;
  const Watched out;
  CUfunction increment = load(kernel_text("red.add.u32 [out], 1;"));
  for (int i = 0; i < 3000; ++i) {
    ok(launch(increment, out.address, 1));
  }
  CHECK(*out.word == 3000 - 1024);
}

TEST_CASE("a host function runs unasked, holds its stream, and may not call the driver") {
  struct Gate {
    std::atomic<int> stage = 0;
    CUresult result = CUDA_SUCCESS;
  } gate;
  const auto pass = [](void* data) {
    Gate& own = *static_cast<Gate*>(data);
    own.result = cuCtxSynchronize();
    own.stage = 1;
    own.stage.notify_all();
    own.stage.wait(1);
  };
  const Context context;
  CUstream stream = make_stream();
  ok(cuLaunchHostFunc(stream, pass, &gate));
  gate.stage.wait(0);
  refused(gate.result, CUDA_ERROR_NOT_PERMITTED, "a host function may not call the driver");
  for (int polls = 0; polls < 10; ++polls) {
    CHECK(cuStreamQuery(stream) == CUDA_ERROR_NOT_READY);
  }
  gate.stage = 2;
  gate.stage.notify_all();
  ok(cuStreamSynchronize(stream));
}

TEST_CASE("a capture runs nothing, and replays across its fork and join") {
  const Context context;
  const Watched out;
  CUfunction kernels[] = {appender(1), appender(2), appender(3)};
  CUstream origin = make_stream();
  CUstream side = make_stream();
  ok(cuStreamBeginCapture_v2(origin, CU_CAPTURE_THREAD_LOCAL));
  ok(launch(kernels[0], out.address, 1, origin));
  ok(cuStreamWaitEvent(side, record(origin), 0));
  ok(launch(kernels[1], out.address, 1, side));
  CUgraph graph = nullptr;

  SECTION("joined") {
    ok(cuStreamWaitEvent(origin, record(side), 0));
    ok(launch(kernels[2], out.address, 1, origin));
    ok(cuStreamEndCapture(origin, &graph));
    ok(cuCtxSynchronize());
    CHECK(*out.word == 0);
    CUgraphExec exec = instantiate(graph);
    ok(cuGraphLaunch(exec, origin));
    ok(cuGraphLaunch(exec, side));
    ok(cuGraphExecDestroy(exec));
    ok(cuStreamSynchronize(side));
    CHECK(*out.word == 123123);
  }
  SECTION("unjoined") {
    refused(cuStreamEndCapture(origin, &graph), CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
            "was not waited for");
  }
  SECTION("spoiled") {
    CUdeviceptr address = 0;
    refused(cuMemAlloc_v2(&address, 4), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "forbids this call");
    refused(cuStreamEndCapture(origin, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED,
            "spoiled the capture");
  }
}

TEST_CASE("the nodes of a graph keep their dependencies and no other order") {
  const Context context;
  CUdeviceptr out = upload({0});
  std::uint32_t result = 0;
  CUgraph graph = nullptr;
  CUgraphNode nodes[5] = {};
  ok(cuGraphCreate(&graph, 0));
  const MemsetNodeParams fill{out, 0, 7, 4, 1, 1};
  ok(cuGraphAddMemsetNode(&nodes[0], graph, nullptr, 0, &fill, context.handle));
  for (const int digit : {1, 2}) {
    void* params[] = {&out};
    const KernelNodeParams kernel{appender(digit), 1, 1, 1, 1, 1, 1, 0, params, nullptr};
    ok(cuGraphAddKernelNode(&nodes[digit], graph, &nodes[0], 1, &kernel));
  }
  ok(cuGraphAddEmptyNode(&nodes[3], graph, &nodes[1], 2));
  const MemcpyNodeParams copy{{.memory_type = CU_MEMORYTYPE_DEVICE, .device = out},
                              {.memory_type = CU_MEMORYTYPE_HOST, .host = &result},
                              4,
                              1,
                              1};
  ok(cuGraphAddMemcpyNode(&nodes[4], graph, &nodes[3], 1, &copy, context.handle));
  CUgraphExec exec = instantiate(graph);
  std::set<std::uint32_t> results;
  for (int trial = 0; trial < 32; ++trial) {
    ok(cuGraphLaunch(exec, nullptr));
    ok(cuStreamSynchronize(nullptr));
    results.insert(result);
  }
  CHECK(results == std::set<std::uint32_t>{712, 721});
}
