// Batches of real or complex matrix products, C (M, N) = A (M, K) times B (K, N), in the three
// arrangements that a layer's passes need. A complex matrix is its real plane, then its imaginary plane.
// A block of four warps makes a 64 x 64 tile, taking 32 terms at a time through a ring of three stages.

constexpr int STAGES = 3;
constexpr int TILE_CHUNKS = 256;  // 16-byte chunks in one plane of one operand's stage

// An Operand is stored (outer, K), or (K, outer) if Transposed. Chunks in shared
// memory are permuted within their rows, so that eight rows never share a bank.
template <bool Transposed>
struct Operand {
  const bf16 *values;
  int outer, K, first;  // first is the tile's place along outer

  static INLINE int chunk(int row, int column) { return Transposed ? row * 8 + (column ^ (row & 7)) : row * 4 + (column ^ (row >> 1 & 3)); }

  // fetch starts copying one plane's terms from k, up to end.
  INLINE void fetch(uint4 *tile, int plane, int k, int end) const {
    EACH(i, 2) {
      int index = threadIdx.x + 128 * i, row = index / (Transposed ? 8 : 4), column = index % (Transposed ? 8 : 4);
      int o = first + (Transposed ? 8 * column : row), term = k + (Transposed ? row : 8 * column);
      bool valid = o < outer && term < end;
      i64 at = i64(plane) * outer * K + (Transposed ? i64(term) * outer + o : i64(o) * K + term);
      copy_async(tile + chunk(row, column), values + (valid ? at : 0), valid);
    }
  }

  // fragments loads 16 x 16 values from (o, k) of a tile. Bit 0 of a register's number
  // picks the half of outer, and bit 1 the half of the terms.
  static INLINE void fragments(unsigned (&r)[4], const uint4 *tile, int o, int k) {
    int lane = threadIdx.x % 32;
    o += lane & 8, k += lane / 16 * 8;
    load_matrices<Transposed>(r, tile + (Transposed ? chunk(k + lane % 8, o / 8) : chunk(o + lane % 8, k / 8)));
  }
};

enum Conjugate { NEITHER, OF_A, OF_B };

// multiply adds to each warp's 32 x 32 sums the terms from begin to end.
template <int Planes, Conjugate Conj, class A, class B>
INLINE void multiply(float (&sums)[Planes][2][4][4], A a, B b, int begin, int end) {
  uint4 *ring = reinterpret_cast<uint4 *>(dynamic_shared());
  auto tile = [&](int stage, int operand, int plane) { return ring + ((stage * 2 + operand) * Planes + plane) * TILE_CHUNKS; };
  auto fetch = [&](int stage, int k) {
    if (k < end) EACH(p, Planes) a.fetch(tile(stage, 0, p), p, k, end), b.fetch(tile(stage, 1, p), p, k, end);
    commit_copies();
  };
  int m = threadIdx.x / 32 % 2 * 32, n = threadIdx.x / 64 * 32;
  EACH(stage, STAGES - 1) fetch(stage, begin + 32 * stage);
  for (int k = begin, stage = 0; k < end; k += 32, stage = (stage + 1) % STAGES) {
    await_copies<STAGES - 2>();
    __syncthreads();
    fetch((stage + STAGES - 1) % STAGES, k + 32 * (STAGES - 1));
    if (a.first + m >= a.outer || b.first + n >= b.outer) continue;
    EACH(half, 2) {
      unsigned x[Planes][2][4], y[4];
      EACH(p, Planes) EACH(i, 2) A::fragments(x[p][i], tile(stage, 0, p), m + 16 * i, 16 * half);
      EACH(q, Planes) EACH(j, 2) {
        B::fragments(y, tile(stage, 1, q), n + 16 * j, 16 * half);
        EACH(p, Planes) {
          bool negative = (p && q) ^ (p && Conj == OF_A) ^ (q && Conj == OF_B);
          unsigned sign = negative ? 0x80008000u : 0;
          EACH(i, 2) EACH(t, 2) mma_bf16(sums[p ^ q][i][2 * j + t], x[p][i], y[t] ^ sign, y[t + 2] ^ sign);
        }
      }
    }
  }
}

// each_pair visits a warp's sums as pairs of neighbours, by their place in the block's tile.
template <class Visit>
INLINE void each_pair(const float (&sums)[2][4][4], Visit visit) {
  int lane = threadIdx.x % 32, m = threadIdx.x / 32 % 2 * 32 + lane / 4, n = threadIdx.x / 64 * 32 + lane % 4 * 2;
  EACH(i, 2) EACH(j, 4) EACH(half, 2) visit(m + 16 * i + 8 * half, n + 8 * j, sums[i][j][2 * half], sums[i][j][2 * half + 1]);
}

INLINE int tile_row(int M) { return blockIdx.x % ((M + 63) / 64) * 64; }
INLINE int tile_column(int M) { return blockIdx.x / ((M + 63) / 64) * 64; }

// product writes the blockIdx.y-th product of a batch. Results pass through shared memory to leave in whole rows.
template <int Planes, bool TransposeA, bool TransposeB, Conjugate Conj>
INLINE void product(const bf16 *a, const bf16 *b, bf16 *c, int M, int N, int K) {
  i64 planes = blockIdx.y * Planes;
  int m0 = tile_row(M), n0 = tile_column(M);
  float sums[Planes][2][4][4] = {};
  multiply<Planes, Conj>(sums, Operand<TransposeA>{a + planes * M * K, M, K, m0}, Operand<TransposeB>{b + planes * N * K, N, K, n0}, 0, K);
  uint4 *staged = reinterpret_cast<uint4 *>(dynamic_shared());
  __syncthreads();
  EACH(p, Planes) each_pair(sums[p], [&](int m, int n, float x, float y) {
    reinterpret_cast<unsigned *>(staged + 512 * p + Operand<true>::chunk(m, n / 8))[n % 8 / 2] = pack_bf16(x, y);
  });
  __syncthreads();
  EACH(p, Planes) EACH(i, 4) {
    int m = threadIdx.x / 8 + 16 * i, n = threadIdx.x % 8 * 8;
    if (m0 + m < M && n0 + n < N) {
      *reinterpret_cast<uint4 *>(c + ((planes + p) * M + m0 + m) * N + n0 + n) = staged[512 * p + Operand<true>::chunk(m, n / 8)];
    }
  }
}

#define PRODUCT(name, ...)                                                                                     \
  extern "C" __global__ void __launch_bounds__(128, 3) name(const bf16 *a, const bf16 *b, bf16 *c, i64 M, i64 N, i64 K) { \
    product<__VA_ARGS__>(a, b, c, M, N, K);                                                                    \
  }

PRODUCT(spectrum_forward, 2, false, false, OF_B)  // y (images, out) from x (images, in) and w (out, in)
PRODUCT(spectrum_data, 2, false, true, NEITHER)   // dx (images, in) from dy (images, out) and w
PRODUCT(spectrum_weights, 2, true, true, OF_A)    // dw (out, in) from dy and x
PRODUCT(product_ab, 1, false, true, NEITHER)      // the forms of plan.Product
PRODUCT(product_abt, 1, false, false, NEITHER)
PRODUCT(product_atb, 1, true, true, NEITHER)

// dense_forward splits the terms, which can be very many, into runs of `run`, and writes parts (gridDim.y, M, N).
extern "C" __global__ void __launch_bounds__(128, 3) dense_forward(const bf16 *x, const bf16 *w, float *parts, i64 M, i64 N, i64 K, i64 run) {
  int m0 = tile_row(M), n0 = tile_column(M), begin = blockIdx.y * run;
  float sums[1][2][4][4] = {};
  multiply<1, NEITHER>(sums, Operand<false>{x, int(M), int(K), m0}, Operand<false>{w, int(N), int(K), n0}, begin, min(begin + int(run), int(K)));
  each_pair(sums[0], [&](int m, int n, float first, float second) {
    if (m0 + m < M && n0 + n < N) *reinterpret_cast<float2 *>(parts + (blockIdx.y * M + m0 + m) * N + n0 + n) = float2{first, second};
  });
}
