// Package cuda holds the GPU kernels as PTX, which the driver compiles for the card at hand.
// So building nasgpu needs no nvcc; changing a kernel does.
//
// Each .cu file is one module. Every kernel is extern "C" __global__, and each of its
// arguments is 8 bytes: a pointer, a long long or a double.
package cuda

//go:generate ./generate.sh
