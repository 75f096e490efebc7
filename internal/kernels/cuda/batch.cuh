// The two ends of a program: images in, and loss or logits out.

// feed writes y (batch, H, W, C) from images of `real` channels. A thread makes eight channels.
KERNEL(feed)(Cursor *cursor, T *y, const float *mean, const float *deviation, i64 batch, i64 H, i64 W, i64 C, i64 real) {
  unsigned i = thread_index(), groups = C / 8, height = H, width = W;
  if (i == 0) cursor->current = cursor->next;
  unsigned pixel = i / groups, n = pixel / (height * width);
  if (n >= batch) return;
  Eight x = {};
  if (i64 at = cursor->next * batch + n; at < cursor->count) {
    Pick pick = cursor->picks[at];
    int row = pixel / width % height, column = pixel % width, first = i % groups * 8;
    if (row < pick.top || row >= pick.bottom || column < pick.left || column >= pick.right) {
      float u = row - 0.5f * (height - 1), v = column - 0.5f * (width - 1);
      Neighbours down = neighbours(u + pick.yy * u + pick.yx * v + pick.dy, height, cursor->height, pick.reflect);
      Neighbours across = neighbours(v + pick.xy * u + pick.xx * v + pick.dx, width, cursor->width, pick.reflect);
      EACH(a, 2) EACH(b, 2) if (float weight = down.weight[a] * across.weight[b]; weight != 0) {
        i64 stored = (pick.index * cursor->height + down.index[a]) * cursor->width + across.index[b];
        EACH(j, 8) if (first + j < real) x[j] += weight * (cursor->pixels[stored * real + first + j] - mean[first + j]);
      }
      EACH(j, 8) if (first + j < real) x[j] = x[j] / deviation[first + j] * (1 + pick.contrast) + pick.brightness;
    }
  }
  store(y + 8ll * i, x);
}

// output takes logits x (batch, C), a warp for each example. With dx it scores them, else it hands them out.
KERNEL(output)(Cursor *cursor, const T *x, T *dx, i64 batch, i64 C, i64 classes, double smoothing, const float *class_weights) {
  int n = thread_index() / 32, lane = threadIdx.x % 32;
  i64 at = cursor->current * batch + n;
  if (thread_index() == 0) cursor->next = cursor->current + 1;
  if (n >= batch || at >= cursor->count) return;
  x += n * C;
  if (!dx) {
    for (int k = lane; k < classes; k += 32) cursor->results[at * classes + k] = widen(x[k]);
    return;
  }
  float top = widen(x[0]), total = 0, loss = 0;
  int answer = 0, image = cursor->picks[at].index, label = cursor->labels[image];
  for (int k = lane; k < classes; k += 32) {
    if (widen(x[k]) > top) top = widen(x[k]), answer = k;
  }
  for (int step = 16; step; step /= 2) {
    float other = __shfl_xor_sync(~0u, top, step);
    int index = __shfl_xor_sync(~0u, answer, step);
    if (other > top || (other == top && index < answer)) top = other, answer = index;
  }
  for (int k = lane; k < classes; k += 32) total += expf(widen(x[k]) - top);
  total = warp_sum(total);
  float spread = smoothing, weight = class_weights ? class_weights[label] : 1;
  for (int k = lane; k < C; k += 32) {
    float gradient = 0;
    if (k < classes) {
      float given = cursor->targets ? cursor->targets[image * classes + k] : k == label;
      float log_p = widen(x[k]) - top - logf(total), target = spread / classes + (1 - spread) * given;
      loss -= weight * target * log_p;
      gradient = weight * (expf(log_p) - target) / batch;
    }
    narrow(dx + n * C + k, gradient);
  }
  loss = warp_sum(loss);
  if (lane == 0) {
    cursor->results[2 * n] += loss;
    cursor->results[2 * n + 1] += answer == label;
  }
}
