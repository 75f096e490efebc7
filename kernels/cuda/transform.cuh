// A two-dimensional DFT between real maps and their spectra, in either direction, as two matrix products.
//
// The input has `lines` lines of `rows` rows, and each row is a vector of channels. The first matrix turns each
// line into pairs (real, imaginary), which wait in shared memory. The second turns the j-th pairs of all lines
// into the output's line j. From a map, that is along the width and then the height; from a spectrum, the reverse.
//
// A side is stored as (image, line, row, C). A spectrum counts as one image with all images' channels side by side.
// A block takes 32 of those columns. Neither matrix may have more than 80 columns.

// A Lines says where a stage's input is for one lane: its first row of line 0, and the distances to others.
struct Lines {
  const bf16 *from;
  int count, rows;
  unsigned next_line, next_row;
};

// multiply_lines computes out[m] = sum over k of matrix[m][k] * in[k] for each of a warp's
// lines, where every element is 32 channels. The matrix has M rows and Depth tiles of 16 columns.
//
// It goes from memory to tensor cores without staging, because the order of a product's columns and terms is free.
// Lane 4g+q reads channels 4g to 4g+3 of rows q, q+4, ..., and uses them as column g of four separate products.
// Its results are then channels 8q to 8q+7 of rows g, g+8, .... The host lays out the matrix to match.
template <int Depth = 1, class Write>
INLINE void multiply_lines(const uint4 *__restrict__ matrix, int M, Lines lines, Write write) {
  if constexpr (Depth < 5) {
    if (lines.rows > 16 * Depth) return multiply_lines<Depth + 1>(matrix, M, lines, write);
  }
  int lane = threadIdx.x % 32;
#pragma unroll 1
  for (int line = threadIdx.x / 32; line < lines.count; line += blockDim.x / 32) {
    const bf16 *from = lines.from + i64(line) * lines.next_line;
    uint2 raw[4 * Depth];
    EACH(i, 4 * Depth) {
      bool inside = i < 4 * (Depth - 1) || 4 * i + lane % 4 < lines.rows;
      raw[i] = inside ? *reinterpret_cast<const uint2 *>(from) : uint2{0, 0};
      from += lines.next_row;
    }
    unsigned in[4][2 * Depth];
    EACH(i, 2 * Depth) {
      uint2 even = raw[2 * i], odd = raw[2 * i + 1];
      in[0][i] = __byte_perm(even.x, odd.x, 0x5410), in[1][i] = __byte_perm(even.x, odd.x, 0x7632);
      in[2][i] = __byte_perm(even.y, odd.y, 0x5410), in[3][i] = __byte_perm(even.y, odd.y, 0x7632);
    }
#pragma unroll 1
    for (int m = 0; m < M; m += 16) {
      float sums[4][4] = {};
      EACH(d, Depth) {
        uint4 tile = matrix[2 * Depth * m + 32 * d + lane];
        unsigned a[4] = {tile.x, tile.y, tile.z, tile.w};
        EACH(t, 4) mma_bf16(sums[t], a, in[t][2 * d], in[t][2 * d + 1]);
      }
      EACH(half, 2) if (int row = m + 8 * half + lane / 4; row < M) {
        Eight out;
        EACH(j, 8) out[j] = sums[j % 4][2 * half + j / 4];
        write(line, row, out);
      }
    }
  }
}

// transform writes out, plus add if given. It needs lines * (128 * out_lines + 32) bytes of shared memory;
// the odd 32 keep its reads and writes free of bank conflicts.
extern "C" __global__ void __launch_bounds__(256, 3)
transform(const bf16 *__restrict__ in, const bf16 *__restrict__ add, bf16 *__restrict__ out, const uint4 *first, const uint4 *second,
          i64 columns, i64 lines, i64 rows, i64 in_C, i64 out_lines, i64 out_rows, i64 out_C) {
  bf16 *between = reinterpret_cast<bf16 *>(dynamic_shared());
  unsigned g = threadIdx.x % 32 / 4, q = threadIdx.x % 4, pitch = 64 * out_lines + 16;

  // Lanes past the last column repeat it, and their results are dropped.
  unsigned column = min(blockIdx.x * 32 + 4 * g, unsigned(columns) - 4), C = in_C;
  in += column / C * (lines * rows * in_C) + column % C + q * C;
  multiply_lines(first, 2 * out_lines, Lines{in, int(lines), int(rows), unsigned(rows) * C, 4 * C},
                 [&](int line, int m, const Eight &value) { store(between + (line * pitch + 32 * m + 8 * q), value); });
  __syncthreads();

  column = blockIdx.x * 32 + 8 * q, C = out_C;
  unsigned height = out_rows, start = column / C * unsigned(out_lines) * height * C + column % C;
  multiply_lines(second, height, Lines{between + (q / 2 * pitch + q % 2 * 32 + 4 * g), int(out_lines), 2 * int(lines), 64, 2 * pitch},
                 [&](int line, int m, Eight value) {
                   unsigned at = start + (line * height + m) * C;
                   if (column >= columns) return;
                   if (add) value += load(add + at);
                   store(out + at, value);
                 });
}
