// Activation functions. Each lets NaN through.
#pragma once

enum Activation { NONE, RELU, SILU, RELU6 };
enum Gating { POSITIVE, SIGMOID, SILU_SLOPE, CAPPED, CAPPED_SLOPE };  // plan.Gating

INLINE float sigmoid(float x) { return __fdividef(1, 1 + expf(-x)); }

// gated returns value times a function of gate.
INLINE float gated(float value, float gate, int gating) {
  if (gating == POSITIVE) return gate <= 0 ? 0 : value;
  if (gating == CAPPED) return gate <= 0 ? 0 : gate >= 6 ? 6 : value;
  if (gating == CAPPED_SLOPE) return gate <= 0 || gate >= 6 ? 0 : value;
  float s = sigmoid(gate);
  return value * (gating == SIGMOID ? s : s * (1 + gate * (1 - s)));
}

INLINE float activate(float x, int activation) {
  return activation == NONE ? x : gated(x, x, activation == RELU ? POSITIVE : activation == RELU6 ? CAPPED : SIGMOID);
}

// activate_gradient returns the gradient of an activation's input x, given that of its output.
INLINE float activate_gradient(float dy, float x, int activation) {
  return activation == NONE ? dy : gated(dy, x, activation == RELU ? POSITIVE : activation == RELU6 ? CAPPED_SLOPE : SILU_SLOPE);
}
