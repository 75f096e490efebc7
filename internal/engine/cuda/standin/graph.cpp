// Stream capture and graphs.
#include <algorithm>
#include <utility>

#include "card.h"

using namespace standin;

namespace {

using Node = Graph::Node;

// replay runs a graph in an order that respects only its edges. Half the time it takes the node
// captured last among those that are ready, which is as far from capture order as it can get.
void replay(const Graph& g) {
  std::map<const Node*, std::vector<size_t>> followers;
  std::vector<size_t> waits, ready;
  for (size_t i = 0; i < g.nodes.size(); i++) {
    for (Node* before : g.nodes[i]->after) followers[before].push_back(i);
    waits.push_back(g.nodes[i]->after.size());
    if (waits[i] == 0) ready.push_back(i);
  }
  for (bool latest = draw(2); !ready.empty();) {
    auto next = latest ? std::max_element(ready.begin(), ready.end()) : ready.begin() + draw(ready.size());
    const Node* n = g.nodes[*next].get();
    ready.erase(next);
    n->work();
    for (size_t i : followers[n]) {
      if (--waits[i] == 0) ready.push_back(i);
    }
  }
}

Stream& capturing(CUstream stream) {
  Stream& s = stream_of(stream);
  if (!s.capture) refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
  return s;
}

template <class Handle>
Handle adopt(Graph* g, const char* kind) {
  own(g, kind);
  return reinterpret_cast<Handle>(g);
}

const Graph& graph_of(const void* handle, const char* kind) {
  known(handle, kind);
  return *static_cast<const Graph*>(handle);
}

void destroy(void* handle, const char* kind) {
  disown(handle, kind);
  delete static_cast<Graph*>(handle);
}

}  // namespace

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) SERVE({
  Stream& s = stream_of(stream);
  if (s.capture) refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is already capturing");
  s.capture = new Graph, s.tail = {}, s.capturer = std::this_thread::get_id(), s.mode = mode, s.invalidated = false;
})

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) SERVE({
  Stream& s = capturing(stream);
  if (s.capturer != std::this_thread::get_id()) refuse(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
  std::unique_ptr<Graph> g(std::exchange(s.capture, nullptr));
  *graph = nullptr;
  if (s.invalidated) refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier call broke the capture");
  *graph = adopt<CUgraph>(g.release(), "graph");
})

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t*, CUgraph*, const CUgraphNode** nodes, size_t* n) SERVE({
  Stream& s = stream_of(stream);
  *status = !s.capture ? CU_STREAM_CAPTURE_STATUS_NONE : s.invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  *nodes = reinterpret_cast<CUgraphNode*>(s.tail.data());
  *n = s.tail.size();
})

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* nodes, size_t n, unsigned flags) SERVE({
  Stream& s = capturing(stream);
  if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) s.tail.clear();
  for (size_t i = 0; i < n; i++) {
    Node* node = reinterpret_cast<Node*>(nodes[i]);
    if (std::ranges::none_of(s.capture->nodes, [=](auto& own) { return own.get() == node; }) || std::ranges::count(s.tail, node)) {
      refuse(CUDA_ERROR_INVALID_VALUE, "a dependency is repeated, or is no node of this capture");
    }
    s.tail.push_back(node);
  }
})

CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph graph, unsigned long long) SERVE({
  *exec = adopt<CUgraphExec>(new Graph(graph_of(graph, "graph")), "executable graph");
})

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) SERVE({
  stream_of(stream).add([g = graph_of(exec, "executable graph")] { replay(g); });
})

CUresult cuGraphDestroy(CUgraph graph) SERVE({ destroy(graph, "graph"); })
CUresult cuGraphExecDestroy(CUgraphExec exec) SERVE({ destroy(exec, "executable graph"); })
