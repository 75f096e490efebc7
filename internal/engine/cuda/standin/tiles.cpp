// The warp-wide matrix instructions, with the fragment layouts of NVIDIA's PTX manual.
// There a lane's "group" is lane / 4, and it holds the pair of elements from 2 * (lane % 4).
#include <cstring>

#include "bf16.h"
#include "threads.h"

namespace standin {
namespace {

template <class T>
T& operands(void* const* lanes, int lane) {
  if (!lanes[lane]) fail("lane %d takes no part in a matrix instruction", lane);
  return *static_cast<T*>(lanes[lane]);
}

struct Product {
  float* d;
  const unsigned *a, *b;
};

void multiply(void* const* lanes) {
  float a[16][16], b[16][8], d[16][8] = {};
  for (int lane = 0; lane < 32; lane++) {
    const Product& p = operands<Product>(lanes, lane);
    for (int half = 0; half < 2; half++) {
      int group = lane / 4, k = lane % 4 * 2 + half;
      for (int r = 0; r < 4; r++) a[group + r % 2 * 8][k + r / 2 * 8] = from_bf16(p.a[r] >> 16 * half);
      for (int r = 0; r < 2; r++) b[k + r * 8][group] = from_bf16(p.b[r] >> 16 * half);
    }
  }
  for (int k = 0; k < 16; k++) {
    for (int m = 0; m < 16; m++) {
      for (int n = 0; n < 8; n++) d[m][n] += a[m][k] * b[k][n];
    }
  }
  for (int lane = 0; lane < 32; lane++) {
    for (int i = 0; i < 4; i++) operands<Product>(lanes, lane).d[i] += d[lane / 4 + i / 2 * 8][lane % 4 * 2 + i % 2];
  }
}

struct Load {
  unsigned* r;
  const void* row;
  bool transposed;
};

void load(void* const* lanes) {
  uint16_t tiles[4][8][8];
  for (int lane = 0; lane < 32; lane++) memcpy(tiles[lane / 8][lane % 8], operands<Load>(lanes, lane).row, 16);
  for (int lane = 0; lane < 32; lane++) {
    const Load& l = operands<Load>(lanes, lane);
    for (int t = 0, group = lane / 4, first = lane % 4 * 2; t < 4; t++) {
      auto at = [&](int i) -> unsigned { return l.transposed ? tiles[t][i][group] : tiles[t][group][i]; };
      l.r[t] = at(first) | at(first + 1) << 16;
    }
  }
}

}  // namespace

void multiply_tiles(float* d, const unsigned* a, const unsigned* b) {
  Product p{d, a, b};
  sync_warp(~0u, &p, multiply);
}

void load_tiles(unsigned* r, const void* row, bool transposed) {
  if (!in_shared(row, 16) || uintptr_t(row) % 16) fail("ldmatrix from %p, which is misaligned or not shared memory", row);
  Load l{r, row, transposed};
  sync_warp(~0u, &l, load);
}

}  // namespace standin
