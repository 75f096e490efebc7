// Kernels over the flat parameter array. In bfloat16, the first `matrices` values
// have a rounded copy for the products to read, and their gradients are bfloat16 too.

// init is plan.Param.Init for a parameter (outs, KH, KW, ins) that holds the centre of a tensor's H x W taps.
// A filter sees `real` channels: those of its group, which has `group` filters.
KERNEL(init)(float *w, const int *out_index, const int *in_index, i64 outs, i64 KH, i64 KW, i64 ins, i64 H, i64 W, i64 real,
             i64 group, i64 key, double base, double spread) {
  unsigned groups = ins / 8, taps = KH * KW, width = KW, run = thread_index() / groups, c = thread_index() % groups * 8;
  if (run / taps >= outs || out_index[run / taps] < 0) return;
  unsigned y = run % taps / width + (H - KH) / 2, x = run % width + (W - KW) / 2;
  unsigned first = ((out_index[run / taps] * H + y) * W + x) * real;
  int unseen = out_index[run / taps] / int(group) * int(real);
  Eight fresh = {};
  EACH(j, 8) if (int channel = in_index[c + j] - unseen; channel >= 0 && channel < real) {
    float uniform = (static_cast<int>(mix(static_cast<unsigned>(key) ^ (first + channel))) >> 8) * 0x1p-23f;
    fresh[j] = static_cast<float>(base) + static_cast<float>(spread) * uniform;
  }
  store(w + 8ll * thread_index(), fresh);
}

// mask is plan.Mask.
KERNEL(mask)(T *gradient, const float *mask, i64 count) {
  i64 i = 8ll * thread_index();
  if (i >= count) return;
  Eight g = load(gradient + i), kept = load(mask + i);
  EACH(j, 8) g[j] *= kept[j];
  store(gradient + i, g);
}

// round_weights refreshes the rounded copy.
KERNEL(round_weights)(const float *w, T *rounded, i64 matrices) {
  if (i64 i = 8ll * thread_index(); i < matrices) store(rounded + i, load(w + i));
}

// optimise is plan.Update: Adam if moment2 is given, else SGD.
// rates has a multiplier for every `run` values, which is negative for those that are not its to update.
KERNEL(optimise)(const Cursor *cursor, float *w, T *rounded, const float *gradients, float *moment1, float *moment2,
                 const float *rates, i64 run, i64 matrices, i64 count, double momentum, double decay, double beta2, double epsilon) {
  i64 i = 8ll * thread_index();
  if (i >= count) return;
  float share = rates[thread_index() / static_cast<unsigned>(run / 8)];
  if (share < 0) return;
  Step step = cursor->steps[cursor->current];
  float rate = step.rate * share, keep1 = momentum;
  Eight g = i < matrices ? load(reinterpret_cast<const T *>(gradients) + i) : load(gradients + i);
  Eight weight = load(w + i), m = load(moment1 + i);
  EACH(j, 8) g[j] += static_cast<float>(decay) * weight[j];
  if (moment2) {
    Eight v = load(moment2 + i);
    float keep2 = beta2, take2 = 1 - beta2;
    EACH(j, 8) {
      m[j] = keep1 * m[j] + (1 - keep1) * g[j];
      v[j] = keep2 * v[j] + take2 * g[j] * g[j];
      weight[j] -= __fdividef(rate * m[j] * step.unbias1, sqrtf(v[j] * step.unbias2) + static_cast<float>(epsilon));
    }
    store(moment2 + i, v);
  } else {
    EACH(j, 8) {
      m[j] = keep1 * m[j] + g[j];
      weight[j] -= rate * m[j];
    }
  }
  store(moment1 + i, m);
  store(w + i, weight);
  if (rounded && i < matrices) store(rounded + i, weight);
}
