// Package driver is the part of NVIDIA's CUDA driver that nasgpu uses: gorgonia.org/cu,
// and beside it the calls for memory pools, stream capture and pinned memory that it lacks.
//
// It is built with the tag gpu, by scripts/build-gpu.sh. The driver is opened when a card is
// first asked for, so a program starts on a machine that has none.
//
// Apart from Version, Cards, Open and Card.Close, everything is called inside Card.Do.
// Errors wrap engine.ErrNoMemory or engine.ErrDeviceLost where that is what they mean.
package driver
