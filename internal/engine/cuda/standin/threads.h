// What kernels compiled for the host need from the stand-in driver.
#pragma once

#include <cstddef>
#include <cstdint>

namespace standin {

struct Dim {
  unsigned x, y, z;
};
extern Dim threadIdx, blockIdx, blockDim, gridDim;

// fail reports a mistake that a card would let pass or answer with wrong results, and ends the process.
[[noreturn]] void fail(const char* format, ...) __attribute__((format(printf, 1, 2)));

// A Kernel is an entry point of a module. Its arguments are 8 bytes each.
struct Kernel {
  const char* name;
  const char* kinds;  // a letter for each argument: p(ointer), i(nteger) or d(ouble)
  void (*call)(const uint64_t* args);
};

// A Module is one source file compiled for the host.
struct Module {
  const Kernel* kernels;     // ends with an empty one
  char *shared, *shared_end;  // its __shared__ variables
};

// run_grid runs every thread of a launch: blocks one after another, and each warp as far ahead of
// the others as barriers allow, all in a varying order. Shared memory starts as NaN.
void run_grid(const Kernel& k, Dim grid, Dim block, size_t shared_bytes, const uint64_t* args);

// running returns the kernel that the calling thread is inside, if any.
const Kernel* running();

int lane();
char* dynamic_shared();

// in_shared reports whether a range lies in dynamic shared memory or in the running kernel's module.
bool in_shared(const void* p, size_t bytes);

// sync_block waits for the block's live threads and returns how many of them voted.
int sync_block(bool vote);

// sync_warp waits for the live lanes of mask, then calls exchange once with each
// lane's operands. Those of the other lanes are null.
void sync_warp(unsigned mask, void* operands, void (*exchange)(void* const* lanes));

// Asynchronous copies land as late as they may. Until then their destination holds NaN.
void start_copy(void* shared, const void* global, int bytes, int source_bytes);
void commit_copies();
void await_copies(int groups_left);

// multiply_tiles is mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32, with d as both C and D.
void multiply_tiles(float* d, const unsigned* a, const unsigned* b);

// load_tiles is ldmatrix.sync.aligned.m8n8.x4.shared.b16, with or without .trans.
void load_tiles(unsigned* r, const void* row, bool transposed);

}  // namespace standin
