// Allocations and copies. Each allocation starts as NaN and ends at an inaccessible page,
// and its addresses are never used again.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "card.h"

namespace standin {
namespace {

constexpr size_t page = 4096, guard = 16 << 20, alignment = 256;

struct Allocation {
  Card* card;
  size_t bytes;
  bool pinned;
  bool usable;  // its stream has reached the allocation
};
std::map<const char*, Allocation> allocations;

char* pointer(CUdeviceptr p) { return reinterpret_cast<char*>(p); }

// below returns the last allocation that starts at or before p.
auto below(const void* p) {
  auto a = allocations.upper_bound(static_cast<const char*>(p));
  return a == allocations.begin() ? allocations.end() : --a;
}

Card& with_pools() {
  if (!current_card().pools) refuse(CUDA_ERROR_NOT_SUPPORTED, "the card has no memory pools");
  return current_card();
}

bool is_pinned(const void* p) {
  auto a = below(p);
  return a != allocations.end() && a->second.pinned && p < a->first + a->second.bytes;
}

char* allocate(size_t bytes, bool pinned, bool usable) {
  Card& card = current_card();
  if (bytes == 0) refuse(CUDA_ERROR_INVALID_VALUE, "no bytes");
  if (!pinned) {
    thread_local bool retrying;
    bool injected = std::exchange(retrying, ++card.allocations == card.refuse_at) || retrying;
    if (injected || bytes > memory_size() - card.used) throw Refusal{CUDA_ERROR_OUT_OF_MEMORY};
    card.used += bytes;
  }
  char* p = map_guarded(round_up(bytes, alignment));
  size_t before = uintptr_t(p) % page;
  memset(p - before, poison, before + round_up(bytes, alignment));
  allocations[p] = {&card, bytes, pinned, usable};
  own(p, pinned ? "pinned allocation" : "allocation");
  return p;
}

// release gives an allocation's bytes back to the card, and returns the work that unmaps it.
Work release(char* p, bool pinned) {
  disown(p, pinned ? "pinned allocation" : "allocation");
  size_t bytes = allocations[p].bytes;
  if (!pinned) allocations[p].card->used -= bytes;
  return [=] {
    char *first = p - uintptr_t(p) % page, *end = p + round_up(bytes, alignment);
    auto written = [](char c) { return c != char(poison); };
    if (std::any_of(first, p, written) || std::any_of(p + bytes, end, written)) {
      fail("something wrote just outside an allocation of %zu bytes", bytes);
    }
    mmap(first, end - first, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    allocations.erase(p);
  };
}

}  // namespace

char* map_guarded(size_t bytes) {
  size_t inner = round_up(bytes, page);
  void* all = mmap(nullptr, inner + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  char* p = static_cast<char*>(all) + guard;
  if (all == MAP_FAILED || mprotect(p, inner, PROT_READ | PROT_WRITE) != 0) fail("the host cannot map %zu bytes", bytes);
  return p + inner - bytes;
}

std::string describe_address(const void* p) {
  auto a = below(p);
  char text[128];
  if (a != allocations.end() && p < a->first + a->second.bytes + guard) {
    snprintf(text, sizeof text, "byte %td of an allocation of %zu", static_cast<const char*>(p) - a->first, a->second.bytes);
  } else {
    snprintf(text, sizeof text, "%p, in or just after no live allocation", p);
  }
  return text;
}

void check_memory(const Card& card, const void* p, size_t bytes, const char* what) {
  auto a = below(p);
  if (a == allocations.end() || static_cast<const char*>(p) + bytes > a->first + a->second.bytes) {
    fail("%s: %zu bytes at %s", what, bytes, describe_address(p).c_str());
  }
  if (a->second.card != &card) fail("%s: memory of another card", what);
  if (!a->second.usable) fail("%s: nothing orders this use after the allocation, which is on another stream", what);
}

}  // namespace standin

using namespace standin;

CUresult cuMemGetInfo(size_t* free, size_t* total) SERVE({
  *total = memory_size();
  *free = *total - current_card().used;
})

// The pool keeps no spare memory.
CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice) SERVE({ *pool = reinterpret_cast<CUmemoryPool>(&with_pools()); })
CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void*) SERVE({ with_pools(); })
CUresult cuMemPoolTrimTo(CUmemoryPool, size_t) SERVE({ with_pools(); })
CUresult cuMemPoolGetAttribute(CUmemoryPool, CUmemPool_attribute, void* bytes) SERVE({ *static_cast<cuuint64_t*>(bytes) = with_pools().used; })

CUresult cuMemAlloc(CUdeviceptr* p, size_t bytes) SERVE({
  outside_capture();
  *p = CUdeviceptr(allocate(bytes, false, true));
})

CUresult cuMemFree(CUdeviceptr p) SERVE({
  await_card();
  release(pointer(p), false)();
})

CUresult cuMemAllocAsync(CUdeviceptr* p, size_t bytes, CUstream stream) SERVE({
  with_pools();
  Stream& s = stream_of(stream);
  if (s.capture) fail("the allocation would belong to the graph being captured");
  char* start = allocate(bytes, false, false);
  s.add([=] { allocations[start].usable = true; });
  *p = CUdeviceptr(start);
})

CUresult cuMemFreeAsync(CUdeviceptr p, CUstream stream) SERVE({
  with_pools();
  Stream& s = stream_of(stream);
  if (s.capture) refuse(CUDA_ERROR_INVALID_VALUE, "a graph cannot free memory that it did not allocate");
  s.add(release(pointer(p), false));
})

CUresult cuMemHostAlloc(void** p, size_t bytes, unsigned) SERVE({
  outside_capture();
  *p = allocate(bytes, true, true);
})

CUresult cuMemHostGetDevicePointer(CUdeviceptr* mapped, void* p, unsigned flags) SERVE({
  current_card();
  if (flags || !is_pinned(p)) refuse(CUDA_ERROR_INVALID_VALUE, "not pinned memory, or flags other than 0");
  *mapped = CUdeviceptr(p);
})

CUresult cuMemFreeHost(void* p) SERVE({
  await_card();
  release(static_cast<char*>(p), true)();
})

CUresult cuMemsetD8Async(CUdeviceptr p, unsigned char value, size_t bytes, CUstream stream) SERVE({
  Stream& s = stream_of(stream);
  s.add([=, card = s.card] {
    check_memory(*card, pointer(p), bytes, "memset");
    memset(pointer(p), value, bytes);
  });
})

// Pageable memory is read before the call returns, pinned memory when the stream gets there.
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) SERVE({
  Stream& s = stream_of(stream);
  std::string staged;
  if (!is_pinned(from)) {
    if (s.capture) fail("the graph would keep a pointer to pageable memory");
    staged.assign(static_cast<const char*>(from), bytes);
  }
  s.add([=, card = s.card, staged = std::move(staged)] {
    check_memory(*card, pointer(to), bytes, "upload");
    memcpy(pointer(to), staged.empty() ? from : staged.data(), bytes);
  });
})

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) SERVE({
  Stream& s = stream_of(stream);
  if (s.capture && !is_pinned(to)) fail("the graph would keep a pointer to pageable memory");
  s.add([=, card = s.card] {
    check_memory(*card, pointer(from), bytes, "download");
    memcpy(to, pointer(from), bytes);
  });
  if (!is_pinned(to)) s.run_until(s.end());
})
