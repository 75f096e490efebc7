// How the stand-in reports mistakes, with the kernel and source line where there is one.
#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "card.h"

namespace standin {
namespace {

std::recursive_mutex lock;
thread_local const char* serving = "";
struct sigaction earlier[NSIG];

void print(const char* format, va_list args) {
  fprintf(stderr, "stand-in: %s: ", serving);
  vfprintf(stderr, format, args);
  fputc('\n', stderr);
}

void print_source(void* pc) {
  Dl_info module;
  if (!dladdr(pc, &module)) return;
  char command[4096];
  snprintf(command, sizeof command, "addr2line -ipe '%s' %zx >&2", module.dli_fname, uintptr_t(pc) - uintptr_t(module.dli_fbase));
  if (system(command) != 0) fputs("install binutils to see the source line\n", stderr);
}

// Faults outside kernels belong to the Go runtime.
void on_fault(int signal, siginfo_t* info, void* context) {
  if (!running()) return earlier[signal].sa_sigaction(signal, info, context);
  print_source(reinterpret_cast<void*>(static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP]));
  if (signal == SIGILL) fail("misaligned access, array index out of bounds, or trap");
  if (signal == SIGFPE) fail("integer division by zero");
  fail("invalid access to %s", describe_address(info->si_addr).c_str());
}

}  // namespace

void report_faults() {
  struct sigaction action = {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  sigfillset(&action.sa_mask);
  for (int signal : {SIGSEGV, SIGILL, SIGFPE}) sigaction(signal, &action, &earlier[signal]);
}

void fail(const char* format, ...) {
  va_list args;
  va_start(args, format);
  print(format, args);
  va_end(args);
  if (const Kernel* k = running()) {
    fprintf(stderr, "  in kernel %s, block (%u,%u,%u) of (%u,%u,%u), thread (%u,%u,%u) of (%u,%u,%u)\n", k->name,
            blockIdx.x, blockIdx.y, blockIdx.z, gridDim.x, gridDim.y, gridDim.z,
            threadIdx.x, threadIdx.y, threadIdx.z, blockDim.x, blockDim.y, blockDim.z);
  }
  _exit(70);
}

void refuse(CUresult status, const char* format, ...) {
  va_list args;
  va_start(args, format);
  print(format, args);
  va_end(args);
  throw Refusal{status};
}

CUresult serve(const char* call, const Work& body) {
  std::lock_guard guard(lock);
  serving = call;
  try {
    body();
  } catch (const Refusal& r) {
    return r.status;
  }
  return CUDA_SUCCESS;
}

}  // namespace standin
