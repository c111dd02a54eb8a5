// Graphs, built node by node or captured from streams.

#include <span>

#include "driver/operations.hpp"
#include "driver/streams.hpp"

using namespace emulator;

namespace {

/// A node's handle is its graph's, with the node's index in this many low bits.
constexpr int index_bits = 24;

/// The graph that takes a node of the current context.
std::shared_ptr<Graph> bind_graph(Driver& driver, CUgraph handle) {
  auto graph = driver.find<Graph>(handle);
  if (!graph->context) {
    graph->context = driver.current();
  }
  return driver.get<Graph>(handle);
}

template <class Make>
CUresult add_node(const char* symbol, CUgraphNode* node, CUgraph handle, const CUgraphNode* after,
                  std::size_t count, const Make& make) {
  return serve(symbol, [&](Driver& driver) {
    const auto graph = driver.find<Graph>(handle);
    const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(handle) << index_bits;
    check_argument(node != nullptr && (count == 0 || after != nullptr),
                   "a required pointer is null");
    Node added{make(driver)};
    if (added.operation.work) {
      bind_graph(driver, handle);
    }
    for (CUgraphNode dependency : std::span(after, count)) {
      const std::size_t index = reinterpret_cast<std::uintptr_t>(dependency) - first;
      check_argument(index < graph->nodes.size(), "a dependency is no node of this graph");
      check_argument(std::ranges::count(added.after, index) == 0, "a dependency is given twice");
      added.after.push_back(index);
    }
    *node = reinterpret_cast<CUgraphNode>(first + graph->nodes.size());
    graph->nodes.push_back(std::move(added));
  });
}

void check_is_current(const Driver& driver, CUcontext context) {
  const auto found = driver.contexts.find(context);
  if (found == driver.contexts.end() || found->second != driver.current()) {
    fail(CUDA_ERROR_INVALID_CONTEXT, {"the node's context is not the current one"});
  }
}

/// Whether every node leads to one of `ends`.
bool is_joined(const std::vector<Node>& nodes, const std::vector<std::size_t>& ends) {
  std::vector<bool> reached(nodes.size());
  for (const std::size_t end : ends) {
    reached[end] = true;
  }
  for (std::size_t index = nodes.size(); index-- > 0;) {
    if (!reached[index]) {
      return false;
    }
    for (const std::size_t earlier : nodes[index].after) {
      reached[earlier] = true;
    }
  }
  return true;
}

}  // namespace

CUresult cuStreamBeginCapture_v2(CUstream stream, int mode) {
  return serve(__func__, [&](Driver& driver) {
    const auto origin = get_stream(driver, stream);
    check_argument(mode >= CU_CAPTURE_GLOBAL && mode <= CU_CAPTURE_RELAXED, "unknown capture mode");
    if (origin == origin->context->streams.front()) {
      fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, {"the legacy stream cannot capture"});
    }
    if (origin->captured.capture) {
      fail(CUDA_ERROR_ILLEGAL_STATE, {"the stream is already capturing"});
    }
    origin->captured.capture = driver.captures.emplace_back(
        std::make_shared<Capture>(Capture{{}, {origin}, mode, std::this_thread::get_id()}));
  });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return serve(__func__, [&](Driver& driver) {
    const auto origin = get_stream(driver, stream);
    const CapturePoint end = origin->captured;
    required(graph) = nullptr;
    if (!end.capture) {
      fail(CUDA_ERROR_ILLEGAL_STATE, {"the stream is not capturing"});
    }
    Capture& capture = *end.capture;
    if (capture.streams.front() != origin) {
      spoil_capture(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                    "the capture began on another stream");
    }
    if (capture.mode != CU_CAPTURE_RELAXED && capture.thread != std::this_thread::get_id()) {
      spoil_capture(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                    "the capture began on another thread");
    }
    end_capture(driver, end.capture);
    if (capture.is_invalid) {
      fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, {"an earlier error spoiled the capture"});
    }
    if (!is_joined(capture.nodes, end.nodes)) {
      fail(CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
           {"a stream that joined the capture was not waited for"});
    }
    const auto captured = driver.make<Graph>();
    captured->nodes = std::move(capture.nodes);
    *graph = driver.publish<CUgraph>(captured);
  });
}

CUresult cuStreamIsCapturing(CUstream stream, int* status) {
  return serve(__func__, [&](Driver& driver) {
    const auto capture = get_stream(driver, stream)->captured.capture;
    required(status) = !capture ? 0 : capture->is_invalid ? 2 : 1;
  });
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  return serve(__func__, [&](Driver& driver) {
    check_argument(graph != nullptr && flags == 0, "bad pointer or flags");
    *graph = driver.publish<CUgraph>(std::make_shared<Graph>());
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return serve(__func__, [&](Driver& driver) {
    driver.find<Graph>(graph);
    driver.objects.erase(graph);
  });
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                                 std::size_t count, const KernelNodeParams* params) {
  return add_node(__func__, node, graph, after, count,
                  [&](Driver& driver) { return kernel_operation(driver, required(params)); });
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              std::size_t count, const KernelNodeParams* params) {
  return cuGraphAddKernelNode_v2(node, graph, after, count, params);
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              std::size_t count, const MemcpyNodeParams* params,
                              CUcontext context) {
  return add_node(__func__, node, graph, after, count, [&](Driver& driver) {
    check_is_current(driver, context);
    return memcpy_operation(driver, required(params));
  });
}

CUresult cuGraphAddMemsetNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                              std::size_t count, const MemsetNodeParams* params,
                              CUcontext context) {
  return add_node(__func__, node, graph, after, count, [&](Driver& driver) {
    check_is_current(driver, context);
    return memset_operation(driver, required(params));
  });
}

CUresult cuGraphAddEmptyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode* after,
                             std::size_t count) {
  return add_node(__func__, node, graph, after, count, [](Driver&) { return Operation{}; });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph graph, unsigned long long flags) {
  return serve(__func__, [&](Driver& driver) {
    check_argument(exec != nullptr && flags < 16, "bad pointer or flags");
    const auto instance = driver.make<GraphExec>();
    instance->nodes = bind_graph(driver, graph)->nodes;
    *exec = driver.publish<CUgraphExec>(instance);
  });
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  return serve(__func__, [&](Driver& driver) {
    const auto instance = driver.get<GraphExec>(exec);
    const auto queue = get_stream(driver, stream);
    if (queue->captured.capture) {
      spoil_capture(*queue->captured.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                    "the emulator cannot capture the launch of a graph");
    }
    for (const Node& node : instance->nodes) {
      if (node.operation.module != nullptr && !driver.objects.contains(node.operation.module)) {
        fail(CUDA_ERROR_INVALID_HANDLE, {"the module of a kernel node was unloaded"});
      }
    }
    // The launches of one graph never overlap, whatever their streams.
    std::vector<TaskPtr> earlier = predecessors(*queue);
    earlier.push_back(instance->last_launch);
    const TaskPtr start = driver.scheduler.add({}, std::move(earlier), queue->context->error);
    std::vector<TaskPtr> tasks;
    for (const Node& node : instance->nodes) {
      std::vector<TaskPtr> after = {start};
      for (const std::size_t index : node.after) {
        after.push_back(tasks[index]);
      }
      tasks.push_back(driver.scheduler.add(node.operation, std::move(after), start->context_error));
    }
    tasks.push_back(start);
    const std::size_t weight = tasks.size();
    instance->last_launch = driver.scheduler.add({}, std::move(tasks), start->context_error);
    submit(driver, *queue, {.weight = weight}, {instance->last_launch});
  });
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
  return serve(__func__, [&](Driver& driver) {
    driver.get<GraphExec>(exec);
    driver.objects.erase(exec);
  });
}
