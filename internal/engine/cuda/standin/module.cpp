// Modules and launches. The PTX gives each kernel's limits; its code comes from the
// library beside this one that was compiled from the same source.
#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <sstream>

#include "card.h"

using namespace standin;

namespace {

struct Function {
  const Module* host;
  const Kernel* kernel;
  Card* card;
  unsigned threads = max_threads;
  size_t static_shared, dynamic_shared;
};
using Functions = std::map<std::string, Function>;

Functions parse(const char* ptx, Card& card) {
  Functions functions;
  Function* f = nullptr;
  std::istringstream lines(ptx);
  for (std::string line; std::getline(lines, line);) {
    char name[256];
    unsigned x, y = 1, z = 1;
    if (sscanf(line.c_str(), ".target sm_%u", &x) == 1 && int(x) > card.capability) {
      refuse(CUDA_ERROR_INVALID_PTX, "the PTX needs compute capability %u", x);
    } else if (sscanf(line.c_str(), ".visible .entry %255[^(]", name) == 1) {
      f = &functions[name];
      f->card = &card;
    } else if (f && sscanf(line.c_str(), ".maxntid %u, %u, %u", &x, &y, &z) >= 1) {
      f->threads = x * y * z;
    } else if (f && sscanf(line.c_str(), " .shared .align %*u .b8 %*[^[][%u]", &x) == 1) {
      f->static_shared += x;
    } else if (f && sscanf(line.c_str(), " .shared .align %u", &x) == 1) {
      f->static_shared += x;  // a scalar
    }
  }
  if (functions.empty()) refuse(CUDA_ERROR_INVALID_PTX, "the text has no kernels");
  return functions;
}

// bind finds the library that has all of a module's kernels.
void bind(Functions& functions) {
  Dl_info self;
  dladdr(reinterpret_cast<void*>(bind), &self);
  for (auto& file : std::filesystem::directory_iterator(std::filesystem::path(self.dli_fname).parent_path())) {
    if (file.path().extension() != ".kernels") continue;
    void* library = dlopen(file.path().c_str(), RTLD_NOW);
    if (!library) fail("%s", dlerror());
    auto host = static_cast<const Module*>(dlsym(library, "module"));
    size_t found = 0;
    for (const Kernel* k = host->kernels; k->name; k++) {
      auto f = functions.find(k->name);
      if (f == functions.end()) continue;
      f->second.host = host, f->second.kernel = k, f->second.dynamic_shared = default_shared - f->second.static_shared;
      found++;
    }
    if (found == functions.size()) return;
  }
  fail("no source in internal/kernels/cuda has %s and the rest of its module", functions.begin()->first.c_str());
}

// Every argument has 8 bytes, so only its value can show that the host passed another type.
void check_arguments(const Function& f, const std::vector<uint64_t>& args) {
  for (size_t i = 0; i < args.size(); i++) {
    std::string what = "argument " + std::to_string(i) + " of " + f.kernel->name;
    double real;
    memcpy(&real, &args[i], sizeof real);
    char kind = f.kernel->kinds[i];
    if (kind == 'p' && args[i]) check_memory(*f.card, reinterpret_cast<void*>(args[i]), 0, what.c_str());
    if (kind == 'd' && std::fpclassify(real) == FP_SUBNORMAL) fail("%s is a double, but got an integer", what.c_str());
    if (kind == 'i' && std::abs(real) > 1e-30 && std::abs(real) < 1e30) fail("%s is an integer, but got %g", what.c_str(), real);
  }
}

void check_size(const Function& f, Dim grid, Dim block, size_t shared) {
  size_t threads = size_t{block.x} * block.y * block.z;
  if (!grid.x || !grid.y || !grid.z || grid.x >> 31 || std::max(grid.y, grid.z) > 65535) {
    refuse(CUDA_ERROR_INVALID_VALUE, "%s cannot have a grid of (%u,%u,%u)", f.kernel->name, grid.x, grid.y, grid.z);
  }
  if (!threads || threads > f.threads || block.z > 64) {
    refuse(CUDA_ERROR_INVALID_VALUE, "%s cannot have blocks of (%u,%u,%u)", f.kernel->name, block.x, block.y, block.z);
  }
  if (shared > f.dynamic_shared) {
    refuse(CUDA_ERROR_INVALID_VALUE, "%s may have %zu bytes of dynamic shared memory, not %zu", f.kernel->name, f.dynamic_shared, shared);
  }
}

std::vector<uint64_t> arguments(const Function& f, void** params) {
  std::vector<uint64_t> args(strlen(f.kernel->kinds));
  for (size_t i = 0; i < args.size(); i++) memcpy(&args[i], params[i], 8);
  return args;
}

Function& function_of(CUfunction handle) {
  Function& f = *reinterpret_cast<Function*>(handle);
  if (f.card != &current_card()) refuse(CUDA_ERROR_INVALID_HANDLE, "%s belongs to another context", f.kernel->name);
  return f;
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* module, const void* image) SERVE({
  await_card();
  auto functions = new Functions(parse(static_cast<const char*>(image), current_card()));
  bind(*functions);
  own(*module = reinterpret_cast<CUmodule>(functions), "module");
})

CUresult cuModuleUnload(CUmodule module) SERVE({
  await_card();
  disown(module, "module");
})

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) SERVE({
  known(module, "module");
  Functions& functions = *reinterpret_cast<Functions*>(module);
  if (!functions.count(name)) refuse(CUDA_ERROR_NOT_FOUND, "the PTX has no kernel %s", name);
  *function = reinterpret_cast<CUfunction>(&functions[name]);
})

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) SERVE({
  if (attribute != CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) fail("attribute %d is not served", attribute);
  *value = function_of(function).static_shared;
})

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) SERVE({
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) fail("attribute %d is not served", attribute);
  Function& f = function_of(function);
  if (value + f.static_shared > size_t(f.card->shared_limit)) refuse(CUDA_ERROR_INVALID_VALUE, "static and dynamic shared memory exceed the card's");
  f.dynamic_shared = value;
})

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                        unsigned shared, CUstream stream, void** params, void**) SERVE({
  Function& f = function_of(function);
  Dim grid{gx, gy, gz}, block{bx, by, bz};
  check_size(f, grid, block, shared);
  stream_of(stream).add([=, args = arguments(f, params)] {
    if (++f.card->kernels == f.card->lose_at) {
      f.card->lost = true;
      throw Refusal{CUDA_ERROR_ILLEGAL_ADDRESS};
    }
    check_arguments(f, args);
    memset(f.host->shared, poison, f.host->shared_end - f.host->shared);
    run_grid(*f.kernel, grid, block, shared, args.data());
  });
})
