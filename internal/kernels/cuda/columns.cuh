// Two sums for every column of a tall matrix, in a fixed order, so that results repeat.
// Block (x, y) takes 32 columns from 32x, and every gridDim.y-th band of 64 rows.
// A thread has eight columns of one row of each band.
#pragma once

// What a launch does. One launch can do both only if gridDim.y is 1.
enum Phase { SUM = 1, APPLY = 2 };

INLINE int first_column() { return blockIdx.x * 32 + threadIdx.x % 4 * 8; }
INLINE int first_row() { return blockIdx.y * 64 + threadIdx.x / 4; }
INLINE int row_step() { return gridDim.y * 64; }

// rows_of_thread is how many of (rows, C) this thread has.
INLINE int rows_of_thread(int rows, int C) {
  return first_column() < C ? (rows - first_row() + row_step() - 1) / row_step() : 0;
}

// publish_sums writes this block's share of both sums to shares (gridDim.x, gridDim.y, 64).
INLINE void publish_sums(float *shares, Eight a, Eight b) {
  __shared__ float4 by_warp[8][16];
  for (int step = 4; step < 32; step *= 2) EACH(j, 8) {
    a[j] += __shfl_xor_sync(~0u, a[j], step);
    b[j] += __shfl_xor_sync(~0u, b[j], step);
  }
  if (threadIdx.x % 32 < 4) {
    store(&by_warp[threadIdx.x / 32][threadIdx.x % 4 * 2].x, a);
    store(&by_warp[threadIdx.x / 32][threadIdx.x % 4 * 2 + 8].x, b);
  }
  __syncthreads();
  if (threadIdx.x < 64) {
    float total = 0;
    EACH(warp, 8) total += reinterpret_cast<float *>(by_warp[warp])[threadIdx.x];
    shares[(blockIdx.x * gridDim.y + blockIdx.y) * 64 + threadIdx.x] = total;
  }
  __syncthreads();
}

// collect_sums adds up all blocks' shares for this thread's columns.
INLINE void collect_sums(const float *shares, Eight &a, Eight &b) {
  __shared__ float4 parts[32][16], totals[16];
  Eight part = {};
#pragma unroll 4
  for (int y = threadIdx.x / 8; y < gridDim.y; y += 32) part += load(shares + (blockIdx.x * gridDim.y + y) * 64 + threadIdx.x % 8 * 8);
  store(&parts[threadIdx.x / 8][threadIdx.x % 8 * 2].x, part);
  __syncthreads();
  if (threadIdx.x < 64) {
    float total = 0;
    EACH(y, 32) total += reinterpret_cast<float *>(parts[y])[threadIdx.x];
    reinterpret_cast<float *>(totals)[threadIdx.x] = total;
  }
  __syncthreads();
  a = load(&totals[threadIdx.x % 4 * 2].x);
  b = load(&totals[threadIdx.x % 4 * 2 + 8].x);
}
