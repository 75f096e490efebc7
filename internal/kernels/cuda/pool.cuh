// Pooling of x (N, H, W, C) to y (N, OH, OW, C). It takes the maximum if `largest` is set,
// noting in `winners`, which is shaped like y, the tap that held it.

// pool gives each eight output values to a team of threads: 1, or 32 to average a large window.
KERNEL(pool)(const T *x, const T *add, T *y, unsigned short *winners, i64 largest, i64 team,
             i64 N, i64 H, i64 W, i64 C, i64 OH, i64 OW, i64 KH, i64 KW, i64 stride, i64 top, i64 left) {
  unsigned i = thread_index() / static_cast<unsigned>(team), member = threadIdx.x & (team - 1);
  unsigned groups = C / 8, height = OH, width = OW, pixel = i / groups, n = pixel / (height * width);
  if (n >= N) return;
  int y0 = pixel / width % height * stride - top, x0 = pixel % width * stride - left;
  int y1 = max(y0, 0), y2 = min(y0 + int(KH), int(H)), x1 = max(x0, 0), x2 = min(x0 + int(KW), int(W));
  x += n * H * W * C + i % groups * 8;
  Eight result = {};
  if (largest) {
    unsigned best[8] = {};
    for (int row = y1; row < y2; row++) {
      for (int column = x1; column < x2; column++) {
        Eight value = load(x + (row * int(W) + column) * int(C));
        EACH(j, 8) if ((row == y1 && column == x1) || value[j] > result[j] || value[j] != value[j]) {
          result[j] = value[j];
          best[j] = (row - y0) * int(KW) + column - x0;
        }
      }
    }
    if (winners) {
      reinterpret_cast<uint4 *>(winners)[i] =
          uint4{best[0] | best[1] << 16, best[2] | best[3] << 16, best[4] | best[5] << 16, best[6] | best[7] << 16};
    }
  } else {
    int span = team == 1 ? 1 : 8;  // a full team covers 4 rows of 8 columns at a time
    for (int row = y1 + member / 8; row < y2; row += team == 1 ? 1 : 4) {
      for (int column = x1 + member % 8; column < x2; column += span) result += load(x + (row * int(W) + column) * int(C));
    }
    for (int step = team / 2; step; step /= 2) EACH(j, 8) result[j] += __shfl_xor_sync(~0u, result[j], step);
    float share = 1.f / ((y2 - y1) * (x2 - x1));
    EACH(j, 8) result[j] *= share;
  }
  if (member) return;
  if (add) result += load(add + 8ll * i);
  store(y + 8ll * i, result);
}

// pool_gradient writes dx at every skip-th row and column. A thread gathers for eight input values.
KERNEL(pool_gradient)(const T *dy, const T *add, T *dx, const unsigned short *winners, i64 skip,
                      i64 N, i64 H, i64 W, i64 C, i64 OH, i64 OW, i64 KH, i64 KW, i64 stride, i64 top, i64 left) {
  unsigned groups = C / 8, every = skip, height = unsigned(H + skip - 1) / every, width = unsigned(W + skip - 1) / every;
  unsigned pixel = thread_index() / groups, n = pixel / (height * width), c = thread_index() % groups * 8;
  if (n >= N) return;
  int row = pixel / width % height * every, column = pixel % width * every, s = stride, kh = KH, kw = KW;
  i64 at = ((n * H + row) * W + column) * C + c, image = n * OH * OW * C + c;
  Eight total = {};
  if (add) total = load(add + at);
  for (int oy = min((row + int(top)) / s, int(OH) - 1); oy >= 0 && oy * s - int(top) + kh > row; oy--) {
    for (int ox = min((column + int(left)) / s, int(OW) - 1); ox >= 0 && ox * s - int(left) + kw > column; ox--) {
      int y0 = oy * s - int(top), x0 = ox * s - int(left);
      i64 from = image + (oy * int(OW) + ox) * int(C);
      Eight value = load(dy + from);
      if (winners) {
        uint4 packed = *reinterpret_cast<const uint4 *>(winners + from);
        unsigned pairs[4] = {packed.x, packed.y, packed.z, packed.w}, tap = (row - y0) * kw + column - x0;
        EACH(j, 8) if ((pairs[j / 2] >> j % 2 * 16 & 0xffff) == tap) total[j] += value[j];
      } else {
        float share = __fdividef(1, (min(y0 + kh, int(H)) - max(y0, 0)) * (min(x0 + kw, int(W)) - max(x0, 0)));
        EACH(j, 8) total[j] += value[j] * share;
      }
    }
  }
  store(dx + at, total);
}
