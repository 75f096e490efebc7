// Package cuda is the device for NVIDIA GPUs. It needs the build tag gpu; see scripts/build-gpu.sh.
//
// Convolutions run through cuDNN or, where a cost model favours it, as products of
// spectra on tensor cores. Every other step is one of the kernels in internal/kernels/cuda.
// A program becomes one CUDA graph, which reads its examples and learning
// rate through a cursor in device memory, so the host only launches it again and again.
package cuda
