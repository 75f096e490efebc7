// Sums over a warp.
#pragma once

INLINE float warp_sum(float value) {
  for (int step = 16; step; step /= 2) value += __shfl_xor_sync(~0u, value, step);
  return value;
}

// inverse_norm adds up every second value of squares, one for each block. Every thread of a warp must call it.
INLINE float inverse_norm(const float *squares, double epsilon) {
  float total = 0;
  for (unsigned block = threadIdx.x % 32; block < gridDim.x; block += 32) total += squares[2 * block];
  return 1 / (sqrtf(warp_sum(total)) + static_cast<float>(epsilon));
}
