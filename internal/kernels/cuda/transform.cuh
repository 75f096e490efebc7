// A two-dimensional DFT between real maps and their spectra, in either direction, as two matrix products.
//
// A tile of the input has lines of rows, and each row is a vector of channels. The first matrix turns each
// line into pairs (real, imaginary), which wait in shared memory. The second turns the j-th pairs of all lines
// into the output's line j. From a map, that is along the width and then the height; from a spectrum, the reverse.
// Neither matrix may have more than 80 columns.

// A Side is the input or the output: images (H, W, C), each cut into tiles of lines x rows, `across` of them to a
// row. A tile's outer halo cells overlap its neighbours. A column is one channel of one tile, and a block takes 32.
// A spectrum counts as one image of one tile, with every column as a channel.
struct Side {
  unsigned H, W, C, lines, rows, tiles, across, line_halo, row_halo;
};

// A Corner is where a column's tile starts, which may be outside the image.
struct Corner {
  int line, row;
  unsigned offset;

  INLINE Corner(const Side &s, unsigned column) {
    unsigned tile = column / s.C % s.tiles, image = column / s.C / s.tiles;
    line = tile / s.across * (s.lines - 2 * s.line_halo) - s.line_halo;
    row = tile % s.across * (s.rows - 2 * s.row_halo) - s.row_halo;
    offset = ((image * s.H + line) * s.W + row) * s.C + column % s.C;
  }
};

// Lines says where a stage's input is for one lane, which reads every fourth row.
struct Lines {
  const bf16 *values;
  unsigned start, count, rows, next_line, next_row;
  unsigned first, height;  // line i is zeros unless first + i < height
  unsigned inside;         // the lane's i-th row is zero unless bit i is set
};

// rows_inside returns Lines::inside for a lane whose rows from begin up to end are there.
INLINE unsigned rows_inside(int begin, int end) {
  auto below = [](int row) { return (1u << (max(row, 0) + 3 - threadIdx.x % 4) / 4) - 1; };
  return below(end) & ~below(begin);
}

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
  for (unsigned line = threadIdx.x / 32; line < lines.count; line += blockDim.x / 32) {
    unsigned from = lines.start + line * lines.next_line;
    unsigned inside = lines.first + line < lines.height ? lines.inside : 0;
    uint2 raw[4 * Depth];
    EACH(i, 4 * Depth) {
      raw[i] = inside >> i & 1 ? *reinterpret_cast<const uint2 *>(lines.values + from) : uint2{0, 0};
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

#define SIDE_ARGUMENTS(s) i64 s##H, i64 s##W, i64 s##C, i64 s##lines, i64 s##rows, i64 s##tiles, i64 s##across
#define SIDE_FIELDS(s) \
  unsigned(s##H), unsigned(s##W), unsigned(s##C), unsigned(s##lines), unsigned(s##rows), unsigned(s##tiles), unsigned(s##across)

// transform writes out, plus add if given. It needs in_lines * (128 * out_lines + 32) bytes
// of shared memory; the odd 32 keep its reads and writes free of bank conflicts.
extern "C" __global__ void __launch_bounds__(256, 3)
transform(const bf16 *__restrict__ in, const bf16 *__restrict__ add, bf16 *__restrict__ out, const uint4 *first, const uint4 *second,
          i64 columns, SIDE_ARGUMENTS(in_), i64 line_halo, i64 row_halo, SIDE_ARGUMENTS(out_)) {
  bf16 *between = reinterpret_cast<bf16 *>(dynamic_shared());
  const Side from{SIDE_FIELDS(in_), unsigned(line_halo), unsigned(row_halo)}, to{SIDE_FIELDS(out_), 0, 0};
  unsigned g = threadIdx.x % 32 / 4, q = threadIdx.x % 4, pitch = 64 * to.lines + 16;

  Corner corner(from, blockIdx.x * 32 + 4 * g);
  unsigned height = blockIdx.x * 32 + 4 * g < unsigned(columns) ? from.H : 0;
  Lines lines{in, corner.offset + q * from.C, from.lines, from.rows, from.W * from.C, 4 * from.C,
              unsigned(corner.line), height, rows_inside(-corner.row, min(int(from.rows), int(from.W) - corner.row))};
  multiply_lines(first, 2 * to.lines, lines,
                 [&](unsigned line, unsigned m, const Eight &value) { store(between + (line * pitch + 32 * m + 8 * q), value); });
  __syncthreads();

  corner = Corner(to, blockIdx.x * 32 + 8 * q);
  height = blockIdx.x * 32 + 8 * q < unsigned(columns) ? to.H - corner.line : 0;
  unsigned width = to.W - corner.row;
  lines = {between, q / 2 * pitch + q % 2 * 32 + 4 * g, to.lines, 2 * from.lines, 64, 2 * pitch, 0, to.lines, rows_inside(0, 2 * from.lines)};
  multiply_lines(second, to.rows, lines, [&](unsigned line, unsigned m, Eight value) {
    unsigned at = corner.offset + (line * to.W + m) * to.C;
    if (line >= height || m >= width) return;
    if (add) value += load(add + at);
    store(out + at, value);
  });
}
