// Interpolating a stored image, as engine.Pick defines it.
#pragma once

// Neighbours are the two stored pixels around a place along one side, and their weights.
struct Neighbours {
  int index[2];
  float weight[2];
};

// neighbours takes a place counted from the centre, in the pixels of an example whose side stands for `size` stored ones.
// A pixel outside the image is reflected into it, or else gets no weight.
INLINE Neighbours neighbours(float place, int side, int size, bool reflect) {
  place = place * (static_cast<float>(size) / side) + 0.5f * (size - 1);
  float first = floorf(place);
  Neighbours found = {{}, {1 - (place - first), place - first}};
  EACH(k, 2) {
    int i = static_cast<int>(first) + k;
    if (i < 0 || i >= size) {
      int period = max(2 * size - 2, 1);
      i = max(i, -i) % period;
      i = min(i, period - i);
      if (!reflect) found.weight[k] = 0;
    }
    found.index[k] = i;
  }
  return found;
}
