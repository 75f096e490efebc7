#pragma once

#include <bit>
#include <cstdint>

namespace standin {

inline float from_bf16(uint16_t x) { return std::bit_cast<float>(uint32_t{x} << 16); }

// to_bf16 rounds to nearest, ties to even.
inline uint16_t to_bf16(float x) {
  uint32_t bits = std::bit_cast<uint32_t>(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace standin
