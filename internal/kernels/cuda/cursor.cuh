// What changes between steps. It lives in device memory, so that one CUDA graph serves every step.
#pragma once

struct Pick {  // engine.Pick
  int index;
  float yy, yx, xy, xx, dy, dx;
  float contrast, brightness;
  short top, left, bottom, right;  // of the hole
  bool reflect;
};

struct Step {  // engine.Step
  float rate, unbias1, unbias2;
  unsigned seed;
};

// The feed kernel reads next and sets current; the output kernel sets next.
// So no kernel reads a counter that it writes.
struct Cursor {
  const unsigned char *pixels;
  const int *labels;
  const float *targets;  // may be null
  const Pick *picks;
  const Step *steps;
  float *results;  // training: loss and correct count of each place in the batch; prediction: logits
  i64 count;       // of picks
  i64 height, width;  // of the stored images
  i64 current, next;
};

// These two mirror internal/engine/random.
INLINE unsigned mix(unsigned x) {
  x = (x ^ x >> 16) * 0x85ebca6bu;
  x = (x ^ x >> 13) * 0xc2b2ae35u;
  return x ^ x >> 16;
}

INLINE unsigned layer_key(unsigned seed, unsigned layer) { return mix(seed + mix(layer + 1)); }
