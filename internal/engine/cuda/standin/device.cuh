// Takes the place of internal/kernels/cuda/device.cuh, and of nvcc's built-ins, when kernels are compiled for the host.
#pragma once

#include <math.h>
#include <string.h>

#include "bf16.h"
#include "threads.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ static
#define __align__(n) alignas(n)

using standin::blockDim, standin::blockIdx, standin::gridDim, standin::threadIdx;

struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };

template <class A, class B> auto min(A a, B b) { return b < a || a != a ? b : a; }
template <class A, class B> auto max(A a, B b) { return b > a || a != a ? b : a; }
template <class T> T __ldg(const T* p) { return *p; }
template <class T, class V> T atomicAdd(T* p, V v) { T old = *p; *p += v; return old; }

inline unsigned __float_as_uint(float x) { return std::bit_cast<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return std::bit_cast<float>(x); }
inline double __longlong_as_double(long long x) { return std::bit_cast<double>(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float __fdividef(float x, float y) { return fabsf(y) > 0x1p126f ? x * 0 : x / y; }
inline double __dmul_rn(double x, double y) { volatile double unfused = x * y; return unfused; }

inline unsigned __byte_perm(unsigned x, unsigned y, unsigned selectors) {
  unsigned result = 0;
  for (int i = 0; i < 4; i++) result |= ((uint64_t{y} << 32 | x) >> 8 * (selectors >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

inline void __threadfence() {}
inline void __syncthreads() { standin::sync_block(false); }
inline int __syncthreads_or(int vote) { return standin::sync_block(vote) > 0; }
inline void __syncwarp(unsigned mask = ~0u) { standin::sync_warp(mask, nullptr, nullptr); }

// A lane that takes no part in a shuffle gives NaN.
template <class T>
T __shfl_sync(unsigned mask, T value, int from) {
  struct Shuffle { T in, out; int from; } mine{value, value, from & 31};
  standin::sync_warp(mask, &mine, [](void* const* operands) {
    auto lanes = reinterpret_cast<Shuffle* const*>(operands);
    for (int l = 0; l < 32; l++) {
      if (lanes[l] && lanes[lanes[l]->from]) lanes[l]->out = lanes[lanes[l]->from]->in;
      else if (lanes[l]) memset(&lanes[l]->out, 0xff, sizeof(T));
    }
  });
  return mine.out;
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, int bits) { return __shfl_sync(mask, value, standin::lane() ^ bits); }

// The functions of internal/kernels/cuda/device.cuh.

using standin::commit_copies, standin::dynamic_shared;

inline unsigned pack_bf16(float lo, float hi) { return standin::to_bf16(lo) | unsigned{standin::to_bf16(hi)} << 16; }

inline void mma_bf16(float (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  unsigned b[] = {b0, b1};
  standin::multiply_tiles(d, a, b);
}

template <bool Transpose> void load_matrices(unsigned (&r)[4], const void* row) { standin::load_tiles(r, row, Transpose); }
template <int Pending> void await_copies() { standin::await_copies(Pending); }
inline void copy_async(void* shared, const void* global, bool valid) { standin::start_copy(shared, global, 16, valid ? 16 : 0); }
