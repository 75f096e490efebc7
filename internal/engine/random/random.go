// Package random defines the counter-based random numbers that devices draw
// for themselves, so that every device makes the same weights and dropout masks.
package random

import "math"

// Mix is a bijection of 32-bit words in which each input bit affects every output bit.
// The constants are those of MurmurHash3's finaliser.
func Mix(x uint32) uint32 {
	x = (x ^ x>>16) * 0x85ebca6b
	x = (x ^ x>>13) * 0xc2b2ae35
	return x ^ x>>16
}

// Key derives the key of one layer from a seed.
func Key(seed uint32, layer int) uint32 { return Mix(seed + Mix(uint32(layer)+1)) }

// Threshold returns the value below which a draw falls with probability rate.
func Threshold(rate float64) uint32 { return uint32(math.Round(rate * (1 << 32))) }

// Keep reports whether dropout keeps the value at index, counted over
// (image, row, column, channel) without padding channels.
func Keep(key, index, threshold uint32) bool { return Mix(key^index) >= threshold }

// Uniform returns the value at index of a stream that is uniform on [-1, 1).
// It is exact in float32, so devices agree to the bit.
func Uniform(key, index uint32) float32 { return float32(int32(Mix(key^index))>>8) / (1 << 23) }
