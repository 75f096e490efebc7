// cuDNN's graph API, for graphs of one convolution.
#include <cudnn_graph.h>
#include <cudnn_version.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "card.h"
#include "convolution.h"

using namespace standin;

struct cudnnContext {
  CUstream stream;
};

namespace {

struct Engine {
  std::vector<cudnnBackendNumericalNote_t> numerics;
  std::vector<cudnnBackendBehaviorNote_t> behavior;
  int64_t workspace;
  bool builds;
  enum { sound, winograd, stray } flaw;

  bool is(cudnnBackendNumericalNote_t note) const { return std::ranges::count(numerics, note); }
};

// The engines, in the order of the heuristics. The last alone is the fallback list.
const Engine engines[] = {
    {{}, {}, 0, false},
    // Two that NVIDIA has shipped: a 5x5 Winograd without notes, and a cuBLASLt that faults on compute capability 12.
    {{}, {}, 0, true, Engine::winograd},
    {{CUDNN_NUMERICAL_NOTE_TENSOR_CORE}, {CUDNN_BEHAVIOR_NOTE_CUBLASLT_DEPENDENCY}, 0, true, Engine::stray},
    {{CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC}, {}, 3000, true},
    {{CUDNN_NUMERICAL_NOTE_TENSOR_CORE}, {CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION}, 0, true},
    {{}, {}, 520, true},
    {{}, {}, 0, true},
};

struct Descriptor {
  cudnnBackendDescriptorType_t kind;
  std::map<int, std::pair<cudnnBackendAttributeType_t, std::string>> attributes;
  bool finalised;
  // What an operation passes on to the graph, configurations and plans that are made from it.
  Convolution convolution;
  int64_t ids[3], alignments[3];
  const Engine* engine;

  template <class T>
  std::vector<T> get(int name, cudnnBackendAttributeType_t type, size_t count) const {
    auto a = attributes.find(name);
    if (a == attributes.end() || a->second.first != type || a->second.second.size() != count * sizeof(T)) {
      fail("a descriptor of kind %d needs attribute %d as %zu values of type %d", kind, name, count, type);
    }
    auto first = reinterpret_cast<const T*>(a->second.second.data());
    return {first, first + count};
  }

  std::vector<int64_t> ints(int name, size_t count) const { return get<int64_t>(name, CUDNN_TYPE_INT64, count); }

  const Descriptor& part(int name) const { return ready(get<void*>(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1)[0]); }

  bool builds() const {
    bool five = convolution.kh == 5 && convolution.kw == 5, one = convolution.kh == 1 && convolution.kw == 1;
    return engine->flaw == Engine::winograd ? five && !convolution.bf16 : engine->flaw == Engine::stray ? one : engine->builds;
  }

  // Winograd transforms every pair of a filter and a channel, and the maps, into tiles of 13 x 13.
  int64_t workspace() const {
    const Convolution& c = convolution;
    return engine->flaw == Engine::winograd ? c.bytes(X) + c.bytes(W) + c.bytes(Y) + 4 * 169 * c.k * c.c : engine->workspace;
  }

  void inherit(const Descriptor& d) {
    convolution = d.convolution, engine = d.engine, finalised = true;
    std::ranges::copy(d.ids, ids);
    std::ranges::copy(d.alignments, alignments);
  }

  static Descriptor& of(void* handle) {
    known(handle, "cuDNN descriptor");
    return *static_cast<Descriptor*>(handle);
  }

  static Descriptor& ready(void* handle) {
    if (!of(handle).finalised) fail("a descriptor of kind %d is not finalised", of(handle).kind);
    return of(handle);
  }
};

#define OPERATION(name) CUDNN_ATTR_OPERATION_CONVOLUTION_##name

void describe(Descriptor& d, Tensor output, std::array<int, 3> tensors, int settings, int alpha, int beta) {
  std::vector<int64_t> size[3];
  std::vector<cudnnDataType_t> types;
  for (int t : {X, W, Y}) {
    const Descriptor& tensor = d.part(tensors[t]);
    auto& s = size[t] = tensor.ints(CUDNN_ATTR_TENSOR_DIMENSIONS, 4);
    if (std::ranges::min(s) < 1 || tensor.ints(CUDNN_ATTR_TENSOR_STRIDES, 4) != std::vector<int64_t>{s[1] * s[2] * s[3], 1, s[1] * s[3], s[1]}) {
      fail("a tensor is empty, or not packed with channels last");
    }
    d.ids[t] = tensor.ints(CUDNN_ATTR_TENSOR_UNIQUE_ID, 1)[0];
    d.alignments[t] = tensor.ints(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 1)[0];
    types.push_back(tensor.get<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, 1)[0]);
  }
  const Descriptor& c = d.part(settings);
  auto stride = c.ints(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 2), pad = c.ints(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 2);
  bool bf16 = std::ranges::count(types, CUDNN_DATA_BFLOAT16) == 3;
  if ((!bf16 && std::ranges::count(types, CUDNN_DATA_FLOAT) != 3) ||
      c.get<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, 1)[0] != CUDNN_DATA_FLOAT ||
      c.get<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, 1)[0] != CUDNN_CROSS_CORRELATION ||
      c.ints(CUDNN_ATTR_CONVOLUTION_DILATIONS, 2) != std::vector<int64_t>{1, 1} || c.ints(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 2) != pad ||
      d.get<float>(alpha, CUDNN_TYPE_FLOAT, 1)[0] != 1 || d.get<float>(beta, CUDNN_TYPE_FLOAT, 1)[0] != 0) {
    fail("only plain correlations in float32 or bf16 that overwrite their output are served");
  }
  auto side = [&](int i) { return (size[X][2 + i] + 2 * pad[i] - size[W][2 + i]) / stride[i] + 1; };
  if (size[W][1] != size[X][1] || size[Y] != std::vector<int64_t>{size[X][0], size[W][0], side(0), side(1)}) fail("the tensors' sizes disagree");
  d.convolution = {output, size[X][0], size[X][2], size[X][3], size[X][1], size[W][0], size[W][2], size[W][3], side(0), side(1),
                   {stride[0], stride[1]}, {pad[0], pad[1]}, bf16};
}

void finalise(Descriptor& d) {
  auto handle = [&](int name) { known(d.get<void*>(name, CUDNN_TYPE_HANDLE, 1)[0], "cuDNN handle"); };
  switch (d.kind) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR:
      return describe(d, Y, {OPERATION(FORWARD_X), OPERATION(FORWARD_W), OPERATION(FORWARD_Y)},
                      OPERATION(FORWARD_CONV_DESC), OPERATION(FORWARD_ALPHA), OPERATION(FORWARD_BETA));
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
      return describe(d, X, {OPERATION(BWD_DATA_DX), OPERATION(BWD_DATA_W), OPERATION(BWD_DATA_DY)},
                      OPERATION(BWD_DATA_CONV_DESC), OPERATION(BWD_DATA_ALPHA), OPERATION(BWD_DATA_BETA));
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
      return describe(d, W, {OPERATION(BWD_FILTER_X), OPERATION(BWD_FILTER_DW), OPERATION(BWD_FILTER_DY)},
                      OPERATION(BWD_FILTER_CONV_DESC), OPERATION(BWD_FILTER_ALPHA), OPERATION(BWD_FILTER_BETA));
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR:
      handle(CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
      return d.inherit(d.part(CUDNN_ATTR_OPERATIONGRAPH_OPS));
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
      return d.inherit(d.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH));
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR:
      handle(CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
      if (!d.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG).builds()) throw Refusal{CUDA_ERROR_NOT_SUPPORTED};
      if (memory_size() - current_card().used < 256) throw Refusal{CUDA_ERROR_UNKNOWN};  // its kernels cannot load, and it does not say why
      if (++current_card().plans == current_card().refuse_plan_at) throw Refusal{CUDA_ERROR_OUT_OF_MEMORY};
      return d.inherit(d.part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG));
    default:
      return;
  }
}

// answer returns how many values an attribute has, or how many of them fit.
int64_t answer(const Descriptor& d, cudnnBackendAttributeName_t name, int64_t room, void* values) {
  auto list = [&]<class T>(const std::vector<T>& all) {
    std::copy_n(all.begin(), std::min<int64_t>(room, all.size()), static_cast<T*>(values));
    return std::min<int64_t>(room, all.size());
  };
  auto made = [&](int i) -> Descriptor& { return Descriptor::of(static_cast<void**>(values)[i]); };
  switch (name) {
    case CUDNN_ATTR_ENGINEHEUR_RESULTS: {
      bool fallback = d.get<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1)[0] == CUDNN_HEUR_MODE_FALLBACK;
      int64_t all = fallback ? 1 : std::size(engines);
      for (int i = 0; i < std::min(room, all); i++) made(i).inherit(d), made(i).engine = std::end(engines) - all + i;
      return room ? std::min(room, all) : all;
    }
    case CUDNN_ATTR_ENGINECFG_ENGINE: return made(0).inherit(d), 1;
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE: return list(d.engine->numerics);
    case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE: return list(d.engine->behavior);
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE: return list(std::vector{d.workspace()});
    default: fail("attribute %d is not served", name);
  }
}

// execute queues a convolution in two pieces. The first marks the workspace and the second expects
// the mark, which shows a workspace that is shared with work that may run at the same time.
void execute(Stream& s, void* plan_handle, const Descriptor& pack) {
  const Descriptor plan = Descriptor::ready(plan_handle);
  const Convolution& c = plan.convolution;
  auto ids = pack.ints(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, 3);
  auto pointers = pack.get<char*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, 3);
  std::array<void*, 3> tensors;
  std::vector<std::pair<char*, size_t>> ranges;
  for (int t : {X, W, Y}) {
    size_t i = std::ranges::find(ids, plan.ids[t]) - ids.begin();
    if (i == 3 || uintptr_t(pointers[i]) % plan.alignments[t]) fail("tensor %ld is missing or misaligned", plan.ids[t]);
    tensors[t] = ranges.emplace_back(pointers[i], c.bytes(t)).first;
  }
  char* workspace = pack.get<char*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1)[0];
  std::string mark(plan.workspace(), char(draw(256)));
  if (!mark.empty()) ranges.emplace_back(workspace, mark.size());
  // The two tensors that are only read may be the same, as when a matrix is squared.
  for (size_t written : {size_t(c.output), size_t(3)}) {
    for (size_t i = 0; i < ranges.size() && written < ranges.size(); i++) {
      auto [a, a_bytes] = ranges[written];
      auto [b, b_bytes] = ranges[i];
      if (i != written && a < b + b_bytes && b < a + a_bytes) fail("a convolution's result or workspace overlaps another of its tensors");
    }
  }
  s.add([=, card = s.card] {
    if (!card->objects.count(plan_handle)) fail("a plan was destroyed before its work ran");
    if (plan.engine->flaw == Engine::stray && card->capability >= 120) fail("cuBLASLt has accessed an illegal address");
    for (auto [p, bytes] : ranges) check_memory(*card, p, bytes, "convolution");
    mark.copy(workspace, mark.size());
  });
  s.add([=] {
    if (!std::equal(mark.begin(), mark.end(), workspace)) fail("other work wrote to a convolution's workspace while it ran");
    bool rough = plan.engine->is(CUDNN_NUMERICAL_NOTE_TENSOR_CORE) || plan.engine->flaw == Engine::winograd;
    c.run(tensors.data(), rough, plan.engine->is(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) ? draw(c.n) : 0);
  });
}

size_t size_of(cudnnBackendAttributeType_t type) {
  return type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_INT64 || type == CUDNN_TYPE_VOID_PTR || type == CUDNN_TYPE_BACKEND_DESCRIPTOR ? 8 : 4;
}

cudnnStatus_t status(CUresult result) {
  switch (result) {
    case CUDA_SUCCESS: return CUDNN_STATUS_SUCCESS;
    case CUDA_ERROR_NOT_SUPPORTED: return CUDNN_STATUS_NOT_SUPPORTED;
    case CUDA_ERROR_OUT_OF_MEMORY: return CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    default: return CUDNN_STATUS_EXECUTION_FAILED;
  }
}

}  // namespace

#undef SERVE
#define SERVE(...) { return status(serve(__func__, [&] __VA_ARGS__)); }

size_t cudnnGetVersion() { return CUDNN_VERSION; }
size_t cudnnGetCudartVersion() { return 12000; }
const char* cudnnGetErrorString(cudnnStatus_t) { return "refused by the stand-in"; }
void cudnnGetLastErrorString(char* text, size_t) { *text = 0; }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) SERVE({ own(*handle = new cudnnContext{}, "cuDNN handle"); })

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) SERVE({
  await_card();
  disown(handle, "cuDNN handle");
  delete handle;
})

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) SERVE({
  known(handle, "cuDNN handle");
  known(handle->stream = stream, "stream");
})

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind, cudnnBackendDescriptor_t* d) SERVE({
  own(*d = new Descriptor{kind}, "cuDNN descriptor");
})

// The descriptor's address is not used again, so that a later use of it shows.
cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t d) SERVE({
  Descriptor::of(d).attributes.clear();
  disown(d, "cuDNN descriptor");
})

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t d, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                                       int64_t count, const void* values) SERVE({
  if (Descriptor::of(d).finalised) fail("the descriptor is already finalised");
  Descriptor::of(d).attributes[name] = {type, std::string(static_cast<const char*>(values), count * size_of(type))};
})

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t d) SERVE({
  finalise(Descriptor::of(d));
  Descriptor::of(d).finalised = true;
})

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t d, cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t,
                                       int64_t room, int64_t* count, void* values) SERVE({
  *count = answer(Descriptor::ready(d), name, room, values);
})

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack) SERVE({
  known(handle, "cuDNN handle");
  execute(stream_of(handle->stream), plan, Descriptor::ready(pack));
})
