// All inline PTX, each piece in a small function. Tests without a card replace this one header.
#pragma once

// pack_bf16 rounds two floats to bfloat16, to nearest even. lo is the low half of the result.
__device__ __forceinline__ unsigned pack_bf16(float lo, float hi) {
#if __CUDA_ARCH__ >= 800
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(hi), "f"(lo));
  return pair;
#else
  unsigned a = __float_as_uint(lo), b = __float_as_uint(hi);
  a = lo != lo ? 0x7fc00000u : a + 0x7fffu + (a >> 16 & 1);
  b = hi != hi ? 0x7fc00000u : b + 0x7fffu + (b >> 16 & 1);
  return __byte_perm(a, b, 0x7632);
#endif
}

// dynamic_shared returns the shared memory that the launch asked for, aligned to 16 bytes.
__device__ __forceinline__ char *dynamic_shared() {
  extern __shared__ uint4 dynamic_shared_memory[];
  return reinterpret_cast<char *>(dynamic_shared_memory);
}

#if __CUDA_ARCH__ >= 800

// mma_bf16 adds to the 16x8 tile d the product of a (16x16, by rows) and b (16x8, by columns).
__device__ __forceinline__ void mma_bf16(float (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// load_matrices loads four 8x8 matrices of 16-bit values from shared memory.
// Lane l supplies row l%8 of matrix l/8.
template <bool Transpose>
__device__ __forceinline__ void load_matrices(unsigned (&r)[4], const void *row) {
  unsigned at = static_cast<unsigned>(__cvta_generic_to_shared(row));
  if (Transpose) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(at) : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(at) : "memory");
  }
}

// copy_async starts copying 16 bytes to shared memory. If not valid, it reads nothing and writes zeros.
__device__ __forceinline__ void copy_async(void *shared, const void *global, bool valid) {
  asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
               :: "r"(static_cast<unsigned>(__cvta_generic_to_shared(shared))), "l"(global), "r"(valid ? 16 : 0) : "memory");
}

// commit_copies closes this thread's group of copies.
__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// await_copies waits until at most Pending of this thread's groups are unfinished.
template <int Pending>
__device__ __forceinline__ void await_copies() { asm volatile("cp.async.wait_group %0;" :: "n"(Pending) : "memory"); }

#endif
