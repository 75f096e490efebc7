// Eight channels at a time, stored as float or bfloat16 and computed as float.
#pragma once
#include "device.cuh"

typedef long long i64;
typedef unsigned short bf16;

#define INLINE __device__ __forceinline__
#define EACH(i, n) _Pragma("unroll") for (int i = 0; i < (n); i++)

struct Eight {
  float v[8];
  INLINE float &operator[](int i) { return v[i]; }
  INLINE float operator[](int i) const { return v[i]; }
  INLINE void operator+=(const Eight &other) { EACH(i, 8) v[i] += other[i]; }
};

INLINE Eight load(const float *p) {
  float4 a = reinterpret_cast<const float4 *>(p)[0], b = reinterpret_cast<const float4 *>(p)[1];
  return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
}

INLINE Eight load(const bf16 *p) {
  uint4 packed = *reinterpret_cast<const uint4 *>(p);
  unsigned pairs[4] = {packed.x, packed.y, packed.z, packed.w};
  Eight x;
  EACH(i, 4) {
    x[2 * i] = __uint_as_float(pairs[i] << 16);
    x[2 * i + 1] = __uint_as_float(pairs[i] & 0xffff0000u);
  }
  return x;
}

INLINE void store(float *p, const Eight &x) {
  reinterpret_cast<float4 *>(p)[0] = float4{x[0], x[1], x[2], x[3]};
  reinterpret_cast<float4 *>(p)[1] = float4{x[4], x[5], x[6], x[7]};
}

INLINE void store(bf16 *p, const Eight &x) {
  *reinterpret_cast<uint4 *>(p) =
      uint4{pack_bf16(x[0], x[1]), pack_bf16(x[2], x[3]), pack_bf16(x[4], x[5]), pack_bf16(x[6], x[7])};
}

INLINE float widen(float x) { return x; }
INLINE float widen(bf16 x) { return __uint_as_float(static_cast<unsigned>(x) << 16); }
INLINE void narrow(float *p, float x) { *p = x; }
INLINE void narrow(bf16 *p, float x) { *p = static_cast<bf16>(pack_bf16(x, 0)); }

// thread_index numbers the threads of a one-dimensional launch.
INLINE unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
