#include "convolution.h"

#include <vector>

#include "bf16.h"

namespace standin {

void Convolution::run(void* const tensors[3], bool tf32, long first_image) const {
  std::vector<float> v[3];
  for (int t : {X, W, Y}) {
    v[t].resize(values(t));
    for (size_t i = 0; t != output && i < v[t].size(); i++) {
      v[t][i] = bf16 ? from_bf16(static_cast<uint16_t*>(tensors[t])[i])
                     : std::bit_cast<float>(static_cast<uint32_t*>(tensors[t])[i] & (tf32 ? ~0x1fffu : ~0u));
    }
  }
  for (long pixel = 0; pixel < n * oh * ow; pixel++) {
    long image = (pixel / (oh * ow) + first_image) % n, row = pixel / ow % oh, column = pixel % ow;
    float* y = &v[Y][((image * oh + row) * ow + column) * k];
    for (long tap = 0; tap < kh * kw; tap++) {
      long r = row * stride[0] - pad[0] + tap / kw, s = column * stride[1] - pad[1] + tap % kw;
      if (r < 0 || r >= h || s < 0 || s >= w) continue;
      float* __restrict x = &v[X][((image * h + r) * w + s) * c];
      for (long o = 0; o < k; o++) {
        float* __restrict filter = &v[W][(o * kh * kw + tap) * c];
        float sum = y[o];
        switch (output) {
          case Y: for (long i = 0; i < c; i++) sum += x[i] * filter[i]; break;
          case X: for (long i = 0; i < c; i++) x[i] += sum * filter[i]; break;
          case W: for (long i = 0; i < c; i++) filter[i] += sum * x[i]; break;
        }
        y[o] = sum;
      }
    }
  }
  for (size_t i = 0; i < v[output].size(); i++) {
    if (bf16) static_cast<uint16_t*>(tensors[output])[i] = to_bf16(v[output][i]);
    else static_cast<float*>(tensors[output])[i] = v[output][i];
  }
}

}  // namespace standin
