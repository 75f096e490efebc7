// The threads of a block, as fibers.
#include "threads.h"

#include <dlfcn.h>

#include <cstring>
#include <vector>

#include "card.h"

// switch_stack saves the registers that a callee must keep, and the stack pointer in *from.
// It then resumes what was saved at to. The C library's swapcontext makes a system call each time.
extern "C" __attribute__((visibility("hidden"))) void switch_stack(void** from, void* to);
asm(R"(
  .pushsection .text
switch_stack:
  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
  pop %rax
  jmp *%rax
  .popsection
)");

namespace standin {

Dim threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr size_t stack_bytes = 64 << 10;

struct Copy {
  void* to;
  char bytes[16];
  int size, group;
};

struct Thread {
  void* resume;
  char* stack;
  Dim index;
  int groups;  // committed so far
  std::vector<Copy> copies;
};

// The masks have a bit for each lane.
struct Warp {
  unsigned live, ready, at_barrier, meeting;
  unsigned masks[32];
  void* operands[32];
  void (*exchange[32])(void* const*);
};

// One grid runs at a time, under the driver's lock.
thread_local const Kernel* kernel;
const uint64_t* arguments;
Thread threads[max_threads];
Warp warps[max_threads / 32];
int current, votes, last_votes;
void* scheduler;
std::vector<char*> stacks;
char* shared;
size_t shared_size;

void yield() { switch_stack(&threads[current].resume, scheduler); }

[[noreturn]] void thread_main() {
  kernel->call(arguments);
  warps[current / 32].live &= ~(1u << lane());
  stacks.push_back(threads[current].stack);
  yield();
  __builtin_unreachable();
}

// A thread takes a stack when it first runs, so a kernel without barriers needs only one.
void start(Thread& t) {
  // The varying offset keeps the tops of the stacks in different cache sets.
  if (stacks.empty()) stacks.push_back(map_guarded(stack_bytes) + stack_bytes - current % 61 * 64);
  t.stack = stacks.back();
  stacks.pop_back();
  void** top = reinterpret_cast<void**>(t.stack);
  top[-2] = reinterpret_cast<void*>(thread_main);
  t.resume = top - 8;
  t.groups = 0;
  t.copies.clear();
}

// meet carries out the warp operations for which all lanes have arrived.
void meet(Warp& w) {
  for (unsigned left = w.meeting; left;) {
    int first = __builtin_ctz(left);
    unsigned party = w.masks[first] & w.live;
    left &= ~party;
    bool complete = (w.meeting & party) == party;
    void* lanes[32] = {};
    for (int l = 0; l < 32 && complete; l++) {
      if (!(party >> l & 1)) continue;
      complete = w.masks[l] == w.masks[first] && w.exchange[l] == w.exchange[first];
      lanes[l] = w.operands[l];
    }
    if (!complete) continue;
    if (w.exchange[first]) w.exchange[first](lanes);
    w.meeting &= ~party;
    w.ready |= party;
  }
}

// run_warp runs a warp until each of its lanes has ended or waits for the block.
void run_warp(int index) {
  Warp& w = warps[index];
  for (bool downwards = draw(2); w.ready; meet(w)) {
    while (w.ready) {
      int l = downwards ? 31 - __builtin_clz(w.ready) : __builtin_ctz(w.ready);
      w.ready &= ~(1u << l);
      Thread& t = threads[current = index * 32 + l];
      if (!t.resume) start(t);
      threadIdx = t.index;
      switch_stack(&scheduler, t.resume);
    }
  }
  if (w.meeting) fail("lanes %08x of warp %d wait for lanes that do not reach the same warp operation", w.meeting, index);
}

// shuffled calls visit with 0 to n-1, upwards or downwards from a random start.
template <class F>
void shuffled(size_t n, F visit) {
  size_t step = draw(2) ? 1 : n - 1;
  for (size_t i = 0, at = draw(n); i < n; i++, at = (at + step) % n) visit(at);
}

void run_block(int size) {
  int count = (size + 31) / 32;
  for (int i = 0; i < size; i++) threads[i].resume = nullptr;
  for (int i = 0; i < count; i++) warps[i].live = warps[i].ready = size - 32 * i >= 32 ? ~0u : (1u << size % 32) - 1;
  memset(shared, poison, shared_size);
  for (bool waiting = true; waiting;) {
    votes = 0;
    shuffled(count, run_warp);
    last_votes = votes;
    waiting = false;
    for (Warp* w = warps; w < warps + count; w++) {
      waiting |= w->at_barrier != 0;
      w->ready = w->at_barrier;
      w->at_barrier = 0;
    }
  }
}

Dim position(size_t i, Dim size) { return {unsigned(i % size.x), unsigned(i / size.x % size.y), unsigned(i / size.x / size.y)}; }

}  // namespace

void run_grid(const Kernel& k, Dim grid, Dim block, size_t shared_bytes, const uint64_t* args) {
  static char* const shared_end = map_guarded(max_shared) + max_shared;
  shared_size = round_up(shared_bytes, 16);
  shared = shared_end - shared_size;
  kernel = &k, arguments = args, gridDim = grid, blockDim = block;
  int size = block.x * block.y * block.z;
  for (int i = 0; i < size; i++) threads[i].index = position(i, block);
  shuffled(size_t{grid.x} * grid.y * grid.z, [&](size_t i) {
    blockIdx = position(i, grid);
    run_block(size);
  });
  kernel = nullptr;
}

const Kernel* running() { return kernel; }
int lane() { return current % 32; }
char* dynamic_shared() { return shared; }

bool in_shared(const void* p, size_t bytes) {
  if (p >= shared && static_cast<const char*>(p) + bytes <= shared + shared_size) return true;
  dl_find_object module;
  return _dl_find_object(const_cast<void*>(p), &module) == 0;
}

int sync_block(bool vote) {
  votes += vote;
  warps[current / 32].at_barrier |= 1u << lane();
  yield();
  return last_votes;
}

void sync_warp(unsigned mask, void* operands, void (*exchange)(void* const*)) {
  Warp& w = warps[current / 32];
  int l = lane();
  if (!(mask >> l & 1)) fail("lane %d is not in the mask %08x of its own warp operation", l, mask);
  w.masks[l] = mask, w.operands[l] = operands, w.exchange[l] = exchange;
  w.meeting |= 1u << l;
  yield();
}

void start_copy(void* to, const void* from, int bytes, int source_bytes) {
  if (!in_shared(to, bytes)) fail("cp.async to %p, which is not shared memory", to);
  if ((uintptr_t(to) | uintptr_t(from)) % bytes) fail("cp.async of %d bytes from %p to %p is misaligned", bytes, from, to);
  Thread& t = threads[current];
  t.copies.push_back({to, {}, bytes, t.groups});
  memcpy(t.copies.back().bytes, from, source_bytes);
  memset(to, poison, bytes);
}

void commit_copies() { threads[current].groups++; }

void await_copies(int groups_left) {
  Thread& t = threads[current];
  auto c = t.copies.begin();
  for (; c != t.copies.end() && c->group < t.groups - groups_left; ++c) memcpy(c->to, c->bytes, c->size);
  t.copies.erase(t.copies.begin(), c);
}

}  // namespace standin
