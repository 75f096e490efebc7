// A two-dimensional DFT between real maps and their spectra, in either direction, as two matrix products.
//
// The input has `lines` lines of `rows` rows, and each row is a vector of channels. The first matrix turns each
// line into pairs (real, imaginary), which wait in shared memory. The second turns the j-th pairs of all lines
// into the output's line j. From a map, that is along the width and then the height; from a spectrum, the reverse.
//
// A side is stored as (image, line, row, C). A spectrum counts as one image with all images' channels side by side.
// A block takes 32 of those columns.

constexpr int TRANSFORM_DEPTH = 5;  // a matrix has at most 16 times this many columns

// multiply_line computes out[m] = sum over k of matrix[m][k] * in[k], where each element is 32 channels.
//
// It goes from memory to tensor cores without staging, because the order of a product's columns and terms is free.
// Lane 4g+q reads channels 4g to 4g+3 of rows q, q+4, ..., and uses them as column g of four separate products.
// Its results are then channels 8q to 8q+7 of rows g, g+8, .... The host lays out the matrix to match.
// `from` is the lane's first place to read, and `step` the distance to its next.
template <class Write>
INLINE void multiply_line(const uint4 *__restrict__ matrix, int M, int K, const bf16 *from, unsigned step, Write write) {
  int lane = threadIdx.x % 32, depth = (K + 15) / 16;
  uint2 raw[TRANSFORM_DEPTH][4];
  EACH(d, TRANSFORM_DEPTH) EACH(i, 4) {
    raw[d][i] = 16 * d + 4 * i < K - lane % 4 ? *reinterpret_cast<const uint2 *>(from) : uint2{0, 0};
    from += step;
  }
  unsigned in[TRANSFORM_DEPTH][4][2];
  EACH(d, TRANSFORM_DEPTH) EACH(half, 2) {
    uint2 even = raw[d][2 * half], odd = raw[d][2 * half + 1];
    in[d][0][half] = __byte_perm(even.x, odd.x, 0x5410), in[d][1][half] = __byte_perm(even.x, odd.x, 0x7632);
    in[d][2][half] = __byte_perm(even.y, odd.y, 0x5410), in[d][3][half] = __byte_perm(even.y, odd.y, 0x7632);
  }
  matrix += lane;
#pragma unroll 1
  for (int m = 0; m < M; m += 16, matrix += 32 * depth) {
    float sums[4][4] = {};
    EACH(d, TRANSFORM_DEPTH) if (d < depth) {
      uint4 tile = matrix[32 * d];
      unsigned a[4] = {tile.x, tile.y, tile.z, tile.w};
      EACH(t, 4) mma_bf16(sums[t], a, in[d][t][0], in[d][t][1]);
    }
    EACH(half, 2) if (int row = m + 8 * half + lane / 4; row < M) {
      Eight out;
      EACH(j, 8) out[j] = sums[j % 4][2 * half + j / 4];
      write(row, out);
    }
  }
}

// transform writes out, plus add if given. It needs lines * (128 * out_lines + 32) bytes of shared memory;
// the odd 32 keep its reads and writes free of bank conflicts.
extern "C" __global__ void __launch_bounds__(256, 3)
transform(const bf16 *__restrict__ in, const bf16 *__restrict__ add, bf16 *__restrict__ out, const uint4 *first, const uint4 *second,
          i64 columns, i64 lines, i64 rows, i64 in_C, i64 out_lines, i64 out_rows, i64 out_C) {
  bf16 *between = reinterpret_cast<bf16 *>(dynamic_shared());
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32, warps = blockDim.x / 32, pitch = 64 * out_lines + 16;
  unsigned read_channel = lane / 4 * 4, write_channel = lane % 4 * 8;

  // Lanes past the last column repeat it, and their results are dropped.
  unsigned column = min(blockIdx.x * 32 + read_channel, unsigned(columns) - 4), C = in_C;
  in += column / C * (lines * rows * in_C) + column % C + lane % 4 * C;
  for (int line = warp; line < lines; line += warps) {
    multiply_line(first, 2 * out_lines, rows, in + line * rows * in_C, 4 * C,
                  [&](int m, const Eight &value) { store(between + line * pitch + 32 * m + write_channel, value); });
  }
  __syncthreads();

  column = blockIdx.x * 32 + write_channel, C = out_C;
  for (int line = warp; line < out_lines; line += warps) {
    const bf16 *from = between + lane % 4 / 2 * pitch + 64 * line + lane % 2 * 32 + read_channel;
    i64 to = (column / C * out_lines + line) * out_rows * out_C + column % C;
    multiply_line(second, out_rows, 2 * lines, from, 2 * pitch, [&](int m, Eight value) {
      if (column >= columns) return;
      if (add) value += load(add + to + m * C);
      store(out + to + m * C, value);
    });
  }
}
