// Batch normalisation and an activation over x (rows, C). The forward pass is y = x*a + b; it leaves
// a, b, the mean and 1/deviation in saved (4, C) for the backward pass.
// Sums run up the rows and applying runs down, so that each starts on what is still in cache.
#include "columns.cuh"

// norm trains if saved is given. Otherwise it only applies the running statistics.
KERNEL(norm)(i64 phases, const T *__restrict__ x, T *__restrict__ y, i64 y_stride, i64 rows, i64 C, i64 activation,
             const float *gain, const float *shift, float *running_mean, float *running_variance,
             float *shares, float *saved, double momentum, double epsilon) {
  int c = first_column(), count = rows_of_thread(rows, C);
  // Summing differences from the first row keeps the variance exact when the mean is large.
  Eight pivot = {}, sum = {}, squares = {};
  if (c < C) pivot = load(x + c);
  x += first_row() * C + c;
  if (phases & SUM) {
#pragma unroll 8
    for (int i = count - 1; i >= 0; i--) {
      Eight value = load(x + i * (row_step() * C));
      EACH(j, 8) {
        sum[j] += value[j] - pivot[j];
        squares[j] += (value[j] - pivot[j]) * (value[j] - pivot[j]);
      }
    }
    publish_sums(shares, sum, squares);
  }
  if (!(phases & APPLY)) return;
  if (saved) collect_sums(shares, sum, squares);
  if (!count) return;
  Eight mean, variance, inverse, a = load(gain + c), b = load(shift + c);
  if (saved) {
    float share = 1.f / rows;
    EACH(j, 8) {
      mean[j] = pivot[j] + sum[j] * share;
      variance[j] = fabsf(squares[j] - sum[j] * sum[j] * share) * share;
    }
  } else {
    mean = load(running_mean + c), variance = load(running_variance + c);
  }
  EACH(j, 8) {
    inverse[j] = rsqrtf(variance[j] + static_cast<float>(epsilon));
    a[j] *= inverse[j];
    b[j] -= mean[j] * a[j];
  }
  if (saved && first_row() == 0) {
    store(saved + c, a), store(saved + C + c, b), store(saved + 2 * C + c, mean), store(saved + 3 * C + c, inverse);
    float take = momentum, unbias = rows > 1 ? rows / (rows - 1.f) : 1;
    Eight old_mean = load(running_mean + c), old_variance = load(running_variance + c);
    EACH(j, 8) {
      old_mean[j] += take * (mean[j] - old_mean[j]);
      old_variance[j] += take * (variance[j] * unbias - old_variance[j]);
    }
    store(running_mean + c, old_mean), store(running_variance + c, old_variance);
  }
  y += first_row() * y_stride + c;
#pragma unroll 8
  for (int i = 0; i < count; i++) {
    Eight value = load(x + i * (row_step() * C));
    EACH(j, 8) value[j] = activate(fmaf(value[j], a[j], b[j]), activation);
    store(y + i * (row_step() * y_stride), value);
  }
}

// norm_gradient writes the gradients of gain and shift and, if given, dx plus add.
KERNEL(norm_gradient)(i64 phases, const T *__restrict__ x, const T *__restrict__ dy, i64 dy_stride, const T *add, T *dx,
                      i64 rows, i64 C, i64 activation, const float *saved, float *shares, float *gain_gradient, float *shift_gradient) {
  int c = first_column(), count = rows_of_thread(rows, C);
  Eight a = {}, b = {}, mean = {}, sum = {}, products = {};
  if (c < C) a = load(saved + c), b = load(saved + C + c), mean = load(saved + 2 * C + c);
  i64 first = first_row() * C + c;
  dy += first_row() * dy_stride + c;
  auto gradient = [&](int i, const Eight &value) {
    Eight g = load(dy + i * (row_step() * dy_stride));
    EACH(j, 8) g[j] = activate_gradient(g[j], fmaf(value[j], a[j], b[j]), activation);
    return g;
  };
  if (phases & SUM) {
#pragma unroll 4
    for (int i = count - 1; i >= 0; i--) {
      Eight value = load(x + first + i * (row_step() * C)), g = gradient(i, value);
      sum += g;
      EACH(j, 8) products[j] += g[j] * (value[j] - mean[j]);
    }
    publish_sums(shares, sum, products);
  }
  if (!(phases & APPLY)) return;
  collect_sums(shares, sum, products);
  if (!count) return;
  Eight inverse = load(saved + 3 * C + c), slope, offset;
  EACH(j, 8) products[j] *= inverse[j];
  if (first_row() == 0) store(gain_gradient + c, products), store(shift_gradient + c, sum);
  if (!dx) return;
  float share = 1.f / rows;
  EACH(j, 8) {
    slope[j] = -a[j] * products[j] * inverse[j] * share;
    offset[j] = -a[j] * sum[j] * share - slope[j] * mean[j];
  }
#pragma unroll 4
  for (int i = 0; i < count; i++) {
    i64 at = first + i * (row_step() * C);
    Eight value = load(x + at), g = gradient(i, value), result = offset;
    if (add) result += load(add + at);
    EACH(j, 8) result[j] += a[j] * g[j] + slope[j] * value[j];
    store(dx + at, result);
  }
}
