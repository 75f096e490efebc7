// Tensor-core kernels in bfloat16: the two halves of convolution by DFT, and dense layers.
#include "values.cuh"

#include "multiply.cuh"
#include "transform.cuh"
