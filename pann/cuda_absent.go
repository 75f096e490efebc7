//go:build !gpu

package pann

import "errors"

// OpenCUDA opens an NVIDIA card. It needs a program built with the tag gpu.
func OpenCUDA(int) (Device, error) {
	return nil, errors.New("this build is for the CPU only; scripts/build-gpu.sh makes the GPU build")
}
