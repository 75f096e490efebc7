// Depthwise convolution of x (N, H, W, C) with w (KH, KW, C) into y (N, OH, OW, C), and its gradients.
#include "columns.cuh"

// depthwise gives each thread eight output values.
KERNEL(depthwise)(const T *x, const float *w, const T *add, T *y,
                  i64 N, i64 H, i64 W, i64 C, i64 OH, i64 OW, i64 KH, i64 KW, i64 stride, i64 top, i64 left) {
  unsigned groups = C / 8, height = OH, width = OW, pixel = thread_index() / groups, n = pixel / (height * width);
  if (n >= N) return;
  int c = thread_index() % groups * 8, y0 = pixel / width % height * stride - top, x0 = pixel % width * stride - left;
  x += n * H * W * C + c;
  Eight total = {};
  if (add) total = load(add + 8ll * thread_index());
  for (int row = max(y0, 0); row < min(y0 + int(KH), int(H)); row++) {
    for (int column = max(x0, 0); column < min(x0 + int(KW), int(W)); column++) {
      Eight value = load(x + (row * int(W) + column) * int(C));
      Eight weight = load(w + ((row - y0) * int(KW) + column - x0) * int(C) + c);
      EACH(j, 8) total[j] += value[j] * weight[j];
    }
  }
  store(y + 8ll * thread_index(), total);
}

// depthwise_data writes dx plus add. A thread gathers for eight input values.
KERNEL(depthwise_data)(const T *dy, const float *w, const T *add, T *dx,
                       i64 N, i64 H, i64 W, i64 C, i64 OH, i64 OW, i64 KH, i64 KW, i64 stride, i64 top, i64 left) {
  unsigned groups = C / 8, height = H, width = W, pixel = thread_index() / groups, n = pixel / (height * width);
  if (n >= N) return;
  int c = thread_index() % groups * 8, row = pixel / width % height + top, column = pixel % width + left, s = stride;
  dy += n * OH * OW * C + c;
  Eight total = {};
  if (add) total = load(add + 8ll * thread_index());
  for (int oy = min(row / s, int(OH) - 1); oy >= 0 && row - oy * s < KH; oy--) {
    for (int ox = min(column / s, int(OW) - 1); ox >= 0 && column - ox * s < KW; ox--) {
      Eight value = load(dy + (oy * int(OW) + ox) * int(C));
      Eight weight = load(w + ((row - oy * s) * int(KW) + column - ox * s) * int(C) + c);
      EACH(j, 8) total[j] += value[j] * weight[j];
    }
  }
  store(dx + 8ll * thread_index(), total);
}

// depthwise_weights writes the gradient of w, as column sums over dy's pixels. Layer z of the grid takes taps 2z and 2z + 1.
KERNEL(depthwise_weights)(i64 phases, const T *x, const T *dy, float *shares, T *gradient,
                          i64 N, i64 H, i64 W, i64 C, i64 OH, i64 OW, i64 KH, i64 KW, i64 stride, i64 top, i64 left) {
  int c = first_column(), count = rows_of_thread(N * OH * OW, C), tap = 2 * blockIdx.z, taps = KH * KW;
  shares += blockIdx.z * gridDim.x * gridDim.y * 64;
  Eight sums[2] = {};
  if (phases & SUM) {
    for (int i = 0; i < count; i++) {
      int pixel = first_row() + i * row_step(), n = pixel / int(OH * OW);
      int y0 = pixel / int(OW) % int(OH) * int(stride) - int(top), x0 = pixel % int(OW) * int(stride) - int(left);
      Eight g = load(dy + pixel * C + c);
      EACH(k, 2) {
        int row = y0 + (tap + k) / int(KW), column = x0 + (tap + k) % int(KW);
        if (tap + k >= taps || row < 0 || row >= H || column < 0 || column >= W) continue;
        Eight value = load(x + ((n * H + row) * W + column) * C + c);
        EACH(j, 8) sums[k][j] += g[j] * value[j];
      }
    }
    publish_sums(shares, sums[0], sums[1]);
  }
  if (!(phases & APPLY)) return;
  collect_sums(shares, sums[0], sums[1]);
  if (c >= C || first_row() > 0) return;
  EACH(k, 2) if (tap + k < taps) store(gradient + (tap + k) * C + c, sums[k]);
}
