// The steps of Muon other than its products; see engine/plan/muon.go. A matrix has `count` values, and a thread takes eight.
// Squares holds two sums for each block of the momentum kernel: of the direction's squares, and of the weights'.

// momentum is plan.Momentum, except that it leaves y for normalise to scale.
KERNEL(momentum)(const float *w, const T *gradient, float *velocity, T *y, float *squares, i64 count, double keep) {
  __shared__ float by_warp[8][2];
  float of_direction = 0, of_weights = 0;
  if (i64 i = 8ll * thread_index(); i < count) {
    Eight g = load(gradient + i), m = load(velocity + i), weight = load(w + i);
    EACH(j, 8) {
      m[j] = static_cast<float>(keep) * m[j] + g[j];
      g[j] += static_cast<float>(keep) * m[j];
      of_direction += g[j] * g[j];
      of_weights += weight[j] * weight[j];
    }
    store(velocity + i, m);
    store(y + i, g);
  }
  of_direction = warp_sum(of_direction), of_weights = warp_sum(of_weights);
  if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32][0] = of_direction, by_warp[threadIdx.x / 32][1] = of_weights;
  __syncthreads();
  if (threadIdx.x < 2) {
    float total = 0;
    EACH(warp, 8) total += by_warp[warp][threadIdx.x];
    squares[2 * blockIdx.x + threadIdx.x] = total;
  }
}

KERNEL(normalise)(T *y, const float *squares, i64 count, double epsilon) {
  float factor = inverse_norm(squares, epsilon);
  if (i64 i = 8ll * thread_index(); i < count) {
    Eight value = load(y + i);
    EACH(j, 8) value[j] *= factor;
    store(y + i, value);
  }
}

// blend is plan.Blend.
KERNEL(blend)(const T *a, const T *b, T *y, i64 side, double scale_a, double scale_b, double diagonal) {
  unsigned i = 8 * thread_index(), row = i / static_cast<unsigned>(side), column = i % static_cast<unsigned>(side);
  if (row >= side) return;
  Eight first = load(a + i), second = load(b + i);
  EACH(j, 8) {
    first[j] = static_cast<float>(scale_a) * first[j] + static_cast<float>(scale_b) * second[j];
    if (column + j == row) first[j] += static_cast<float>(diagonal);
  }
  store(y + i, first);
}

// descend is plan.Descend. It refreshes the rounded copy, if there is one.
KERNEL(descend)(const Cursor *cursor, float *w, T *rounded, const T *x, const float *squares, i64 count, double norm, double epsilon) {
  float factor = static_cast<float>(norm) * inverse_norm(squares + 1, epsilon), rate = cursor->steps[cursor->current].rate;
  if (i64 i = 8ll * thread_index(); i < count) {
    Eight weight = load(w + i), direction = load(x + i);
    EACH(j, 8) weight[j] = factor * weight[j] - rate * direction[j];
    store(w + i, weight);
    if (rounded) store(rounded + i, weight);
  }
}
