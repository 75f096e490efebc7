// Every step but the products, once for float maps (name_f32) and once for bfloat16 maps (name_bf16).
// engine/plan defines what each computes. Blocks have 256 threads; absent operands are null.
#include "values.cuh"

#define KERNEL(name) extern "C" __global__ void __launch_bounds__(256, 2) NAME(name)

#include "activation.cuh"
#include "cursor.cuh"
#include "sample.cuh"
#include "sums.cuh"

#define NAME(name) name##_f32
#define T float
#include "batch.cuh"
#include "depthwise.cuh"
#include "muon.cuh"
#include "norm.cuh"
#include "pointwise.cuh"
#include "pool.cuh"
#include "weights.cuh"
#undef NAME
#undef T

#define NAME(name) name##_bf16
#define T bf16
#include "batch.cuh"
#include "depthwise.cuh"
#include "muon.cuh"
#include "norm.cuh"
#include "pointwise.cuh"
#include "pool.cuh"
#include "weights.cuh"
