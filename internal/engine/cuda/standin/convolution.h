// A two-dimensional correlation of packed tensors, channels last.
#pragma once

#include <cstddef>

namespace standin {

enum Tensor { X, W, Y };

struct Convolution {
  Tensor output;  // Y for the forward pass, X or W for their gradients
  long n, h, w, c, k, kh, kw, oh, ow;
  long stride[2], pad[2];
  bool bf16;

  size_t values(int t) const { return t == X ? n * h * w * c : t == W ? k * kh * kw * c : n * oh * ow * k; }
  size_t bytes(int t) const { return values(t) * (bf16 ? 2 : 4); }

  // run overwrites the output. With tf32, float32 inputs keep 10 bits of mantissa. The sum over images starts at first_image.
  void run(void* const tensors[3], bool tf32, long first_image) const;
};

}  // namespace standin
