// Steps that treat each value alone.

// pointwise is plan.Pointwise on (rows, C); each map has its own row stride. Dropout is on if channel_index is given.
KERNEL(pointwise)(const T *x, i64 x_stride, const T *gate, i64 gate_stride, i64 gating, const T *add, i64 add_stride, T *y, i64 y_stride,
                  i64 rows, i64 C, const Cursor *cursor, const int *channel_index, i64 real, i64 layer, i64 threshold, double scale) {
  unsigned groups = C / 8, row = thread_index() / groups, c = thread_index() % groups * 8;
  if (row >= rows) return;
  Eight value = load(x + row * x_stride + c), plus = {};
  if (add) plus = load(add + row * add_stride + c);
  if (gate) {
    Eight open = load(gate + row * gate_stride + c);
    EACH(j, 8) value[j] = gated(value[j], open[j], gating);
  }
  if (channel_index) {
    unsigned key = layer_key(cursor->steps[cursor->current].seed, layer), first = row * static_cast<unsigned>(real);
    float factor = scale;
    EACH(j, 8) value[j] *= mix(key ^ (first + channel_index[c + j])) >= static_cast<unsigned>(threshold) ? factor : 0;
  }
  value += plus;
  store(y + row * y_stride + c, value);
}

// finish_dense writes y (count) as the bias (C) plus the sum of parts (splits, count). A warp makes eight values.
KERNEL(finish_dense)(const float *parts, const float *bias, T *y, i64 splits, i64 count, i64 C) {
  unsigned i = thread_index() / 32 * 8, lane = threadIdx.x % 32;
  if (i >= count) return;
  Eight total = {};
  for (int split = lane; split < splits; split += 32) total += load(parts + split * count + i);
  for (int step = 16; step; step /= 2) EACH(j, 8) total[j] += __shfl_xor_sync(~0u, total[j], step);
  total += load(bias + i % static_cast<unsigned>(C));
  if (lane == 0) store(y + i, total);
}

// bias_gradient writes the column sums of dy (rows, C). A warp sums one column.
KERNEL(bias_gradient)(const T *dy, float *gradient, i64 rows, i64 C) {
  unsigned c = thread_index() / 32, lane = threadIdx.x % 32;
  if (c >= C) return;
  float total = 0;
  for (int row = lane; row < rows; row += 32) total += widen(dy[row * C + c]);
  total = warp_sum(total);
  if (lane == 0) gradient[c] = total;
}
