// The kernels of package pann. Outputs learn independently, so a block owns one output of one run
// (a rate and a fold), and within it a thread owns some inputs: no two threads touch the same weight.
#include "device.cuh"

namespace {

struct Input {
  double min, max;
  long long intervals, text;
};

struct Run {
  float rate;
  int fold;
};

// A Job is cudaJob in pann/cuda_trainer.go.
struct Job {
  const void *values; // (row, input), as bytes or doubles
  const float *truth; // a class per row, or (row, output)
  const Input *ranges;
  const Run *runs;
  unsigned char *slots; // (row, width); none with spread
  float *weights;       // (run, output, slot, width)
  int rows, inputs, outputs;
  int width; // inputs, rounded up to whole warps
  int cells; // weights of one output
  int bytes, classes, multiply, spread, exact;
  float base;
};

constexpr unsigned every_lane = 0xffffffff;
constexpr int reach = 3, taps = 2 * reach + 1;

// Rows is a run's part of an array that starts with the offsets of its parts.
struct Rows {
  const int *at;
  int count;
  // Only through __ldg does the assembler see that count is the same in every lane, and that shuffles need no guard.
  __device__ Rows(const Job &j, const int *lists, int run) {
    const int *const part = lists + __ldg(&j.runs[run].fold);
    at = lists + __ldg(part), count = __ldg(part + 1) - __ldg(part);
  }
  // Past the end it repeats the last row, so that fetching ahead needs no branch.
  __device__ int operator[](int k) const { return at[k < count ? k : count - 1]; }
};

__device__ float read_truth(const Job &j, long long row, int output) {
  const int real = 1 - j.classes; // as a factor, which keeps a branch out of the loops
  return j.truth[row * (1 + real * (j.outputs - 1)) + real * output];
}

__device__ float target(const Job &j, float truth, int output) {
  return (j.classes ? (truth == output ? 1.f : 0.f) : truth) + j.base;
}

// locate is Input.locate in pann/input.go.
__device__ int locate(const Job &j, long long row, int input, float &offset) {
  const long long at = row * j.inputs + input;
  const double x = j.bytes ? __ldg((const unsigned char *)j.values + at) : __ldg((const double *)j.values + at);
  const Input in = j.ranges[input];
  const double position = in.text ? x : __dmul_rn((x - in.min) / (in.max - in.min), (double)in.intervals);
  offset = position >= 0 ? 0.5f : -0.5f;
  if (x != x) return 0;
  if (position >= in.intervals) return (int)in.intervals;
  if (!(position >= 0)) return 1;
  offset = (float)(position - (int)position - 0.5);
  return (int)position + 1;
}

// A Selection is the weights that one value selects: c[k] is the coefficient of cell first + k*width, or 0.
struct Selection {
  int first;
  float c[taps];
};

// choose follows Input.spread in pann/input.go.
__device__ Selection choose(const Job &j, long long row, int input) {
  float f = 0;
  const int slot = j.spread ? locate(j, row, input, f) : __ldg(j.slots + row * j.width + input);
  Selection s = {(slot - reach) * j.width + input, {0, 0, 0, 1, 0, 0, 0}};
  if (!j.spread || slot == 0 || j.ranges[input].text) return s;
  const float f2 = f * f, even = 1 + f2 * (1.f / 2 + f2 * (1.f / 24 + f2 * (1.f / 720)));
  const float odd = f * (1 + f2 * (1.f / 6 + f2 * (1.f / 120 + f2 * (1.f / 5040))));
  const float up = even + odd, down = even - odd, g1 = 0.60653066f, g2 = 0.13533528f, g3 = 0.011108997f;
  const float bell[taps] = {f > 0 ? 0 : g3 * down * down * down, g2 * down * down, g1 * down, 1,
                            g1 * up, g2 * up * up, f < 0 ? 0 : g3 * up * up * up};
  const int intervals = (int)j.ranges[input].intervals;
  float total = 0;
#pragma unroll
  for (int k = 0; k < taps; k++) total += s.c[k] = slot + k - reach >= 1 && slot + k - reach <= intervals ? bell[k] : 0;
  const float scale = 1 / total;
#pragma unroll
  for (int k = 0; k < taps; k++) s.c[k] *= scale;
  return s;
}

template <int N> __device__ float pairwise(const float *v) {
  if constexpr (N == 1) return v[0];
  else return pairwise<N / 2>(v) + pairwise<N - N / 2>(v + N / 2);
}

// lane_sum gives the same total to each group of N lanes that are Step apart.
template <int N, int Step> __device__ float lane_sum(float x) {
  float v[N] = {x};
#pragma unroll
  for (int k = 1; k < N; k++) v[k] = __shfl_xor_sync(every_lane, x, k * Step);
  return pairwise<N>(v);
}

// Independent shuffles overlap, so two wide rounds beat five narrow ones.
__device__ float warp_sum(float x) { return lane_sum<4, 8>(lane_sum<8, 1>(x)); }

__device__ float *block_weights(const Job &j) { return j.weights + (long long)blockIdx.x * j.cells; }

// plain_epoch is the sequential additive rule without spread. Each row waits for the one before, so what counts
// is the latency from one row's stores to the next row's. A thread has 4*Words inputs, whose weights stay in its own
// bank of shared memory; rows are fetched into registers a batch ahead; and one warp alone needs no barrier.
template <int Words, int Warps> __device__ void plain_epoch(const Job j, const int *lists) {
  constexpr int mine = 4 * Words, threads = 32 * Warps, stride = mine * threads, batch = 4;
  float *const partial = (float *)dynamic_shared(), *const w = partial + 64 + threadIdx.x; // w is (slot, mine, threads)
  const int output = blockIdx.x % j.outputs, depth = j.cells / j.width;
  const float rate = j.runs[blockIdx.x / j.outputs].rate;
  const Rows rows(j, lists, blockIdx.x / j.outputs);
  const auto input = [](int k) { return (k / 4 * threads + (int)threadIdx.x) * 4 + k % 4; };
  float *const stored = block_weights(j);

  float real[mine]; // 0 past the last input, whose slots are those of the next row and whose weights stay 0
#pragma unroll
  for (int k = 0; k < mine; k++) real[k] = input(k) < j.inputs;
#pragma unroll 1
  for (int slot = 0; slot < depth; slot++)
#pragma unroll
    for (int k = 0; k < mine; k++) w[slot * stride + k * threads] = real[k] ? stored[slot * j.width + input(k)] : 0;

  struct Row {
    unsigned slots[Words];
    float truth;
  } next[batch];
  int after[batch];
  // These loads must not use __ldg, which would let the assembler move them to the end of the batch.
  const auto fetch = [&](int row) {
    Row r;
#pragma unroll
    for (int k = 0; k < Words; k++) r.slots[k] = ((const unsigned *)(j.slots + (long long)row * j.width))[k * threads + threadIdx.x];
    r.truth = read_truth(j, row, output);
    return r;
  };
#pragma unroll
  for (int b = 0; b < batch; b++) next[b] = fetch(rows[b]), after[b] = rows[batch + b];

  const float gain = rate / j.inputs;
#pragma unroll 1
  for (int done = 0; done < rows.count; done += batch) {
    Row now[batch];
#pragma unroll
    for (int b = 0; b < batch; b++) now[b] = next[b], next[b] = fetch(after[b]), after[b] = rows[done + 2 * batch + b];
#pragma unroll
    for (int b = 0; b < batch; b++) {
      float *cell[mine], weight[mine];
#pragma unroll
      for (int k = 0; k < mine; k++) {
        cell[k] = (float *)((char *)w + __byte_perm(now[b].slots[k / 4], 0, 0x4440 + k % 4) * (4 * stride)) + k * threads;
        weight[k] = *cell[k];
      }
      float sum = lane_sum<8, 1>(pairwise<mine>(weight));
      if constexpr (Warps == 1) {
        sum = lane_sum<4, 8>(sum);
      } else {
        float *const sums = partial + b % 2 * 32; // alternating halves save a second barrier
        if (threadIdx.x % 8 == 0) sums[threadIdx.x / 8] = sum;
        __syncthreads();
        sum = pairwise<4 * Warps>(sums);
      }
      const float step = (target(j, now[b].truth, output) - sum) * (done + b < rows.count ? gain : 0);
#pragma unroll
      for (int k = 0; k < mine; k++) *cell[k] = weight[k] + real[k] * step;
    }
  }

#pragma unroll 1
  for (int slot = 0; slot < depth; slot++)
#pragma unroll
    for (int k = 0; k < mine; k++)
      if (real[k]) stored[slot * j.width + input(k)] = w[slot * stride + k * threads];
}

} // namespace

#define PLAIN_EPOCH(words, warps)                                                                                       \
  extern "C" __global__ void __launch_bounds__(32 * warps, 1) pann_plain_##words##x##warps(const Job *job, const int *lists) { \
    plain_epoch<words, warps>(*job, lists);                                                                          \
  }
PLAIN_EPOCH(1, 1)
PLAIN_EPOCH(7, 1)
PLAIN_EPOCH(4, 2)
PLAIN_EPOCH(2, 4)
PLAIN_EPOCH(1, 7)
PLAIN_EPOCH(6, 4)

// pann_encode looks up the slot of every value.
extern "C" __global__ void pann_encode(const Job *job) {
  const Job j = *job;
  float offset;
  for (long long row = blockIdx.x; row < j.rows; row += gridDim.x)
    for (int i = threadIdx.x; i < j.width; i += blockDim.x) j.slots[row * j.width + i] = i < j.inputs ? locate(j, row, i, offset) : 0;
}

// pann_epoch serves every rule and size; it is generalEpoch in pann/cpu_rules.go. With cached, the weights are kept in
// shared memory. With changes (run, output, gridDim.y, 2, cell) it is the first half of the batch form: blocks share
// the rows, leave the weights alone, and add up each cell's corrections and how many there were.
extern "C" __global__ void __launch_bounds__(896) pann_epoch(const Job *job, const int *lists, long long cached, float *changes) {
  const Job j = *job;
  const int output = blockIdx.x % j.outputs, lane = threadIdx.x % 32;
  const float rate = j.runs[blockIdx.x / j.outputs].rate;
  const Rows rows(j, lists, blockIdx.x / j.outputs);
  float *const partial = (float *)dynamic_shared(), *const stored = block_weights(j), *const w = cached ? partial + 128 : stored;
  float *const into = changes ? changes + ((long long)blockIdx.x * gridDim.y + blockIdx.y) * 2 * j.cells : w;
  for (int i = threadIdx.x; cached && i < j.cells; i += blockDim.x) w[i] = stored[i];
  __syncthreads();

  const int own = (int)threadIdx.x < j.inputs ? threadIdx.x : 0; // a thread's first input is looked up a row ahead
  long long row = rows[blockIdx.y], next_row = rows[blockIdx.y + gridDim.y];
  Selection first = choose(j, row, own);
  for (int k = blockIdx.y, turn = 0; k < rows.count; k += gridDim.y, turn ^= 64) {
    const long long later_row = rows[k + 2 * gridDim.y];
    const float truth = read_truth(j, row, output);
    const Selection next = choose(j, next_row, own);
    float sum = 0, norm = 0; // the total of C²·W for variant 2, else of C²
    for (int i = threadIdx.x; i < j.inputs; i += blockDim.x) {
      const Selection s = i == own ? first : choose(j, row, i);
#pragma unroll
      for (int t = 0; t < taps; t++)
        if (s.c[t] > 0) {
          const float part = s.c[t] * w[s.first + t * j.width];
          sum += part, norm += s.c[t] * (j.multiply ? part : s.c[t]);
        }
    }
    sum = warp_sum(sum), norm = warp_sum(norm);
    if (blockDim.x > 32) {
      if (lane == 0) partial[turn + threadIdx.x / 32] = sum, partial[turn + 32 + threadIdx.x / 32] = norm;
      __syncthreads();
      const bool filled = lane < (int)blockDim.x / 32;
      sum = warp_sum(filled ? partial[turn + lane] : 0), norm = warp_sum(filled ? partial[turn + 32 + lane] : 0);
    }
    const float miss = rate * (target(j, truth, output) - sum);
    const bool scaling = j.multiply && (norm >= 1e-12f || norm <= -1e-12f);
    const float step = miss / (scaling || j.exact ? norm : j.inputs);
    for (int i = threadIdx.x; i < j.inputs; i += blockDim.x) {
      const Selection s = i == own ? first : choose(j, row, i);
#pragma unroll
      for (int t = 0; t < taps; t++)
        if (s.c[t] > 0) {
          const int cell = s.first + t * j.width;
          into[cell] += s.c[t] * (scaling ? step * w[cell] : step);
          if (changes) into[j.cells + cell] += 1;
        }
    }
    first = next, row = next_row, next_row = later_row;
  }

  __syncthreads();
  for (int i = threadIdx.x; cached && i < j.cells; i += blockDim.x) stored[i] = w[i];
}

// pann_apply ends an epoch of the batch form: each weight takes the mean of its corrections, which lie in so many parts.
extern "C" __global__ void pann_apply(const Job *job, const float *changes, long long parts) {
  const Job j = *job;
  for (int cell = blockIdx.y * blockDim.x + threadIdx.x; cell < j.cells; cell += gridDim.y * blockDim.x) {
    float change = 0, count = 0;
    for (long long p = blockIdx.x * parts; p < (blockIdx.x + 1) * parts; p++)
      change += changes[2 * p * j.cells + cell], count += changes[(2 * p + 1) * j.cells + cell];
    if (count > 0) block_weights(j)[cell] += change / count;
  }
}

// pann_sums writes sums (run, most, output), where most is the length of the longest list. A warp takes a row at a time.
extern "C" __global__ void pann_sums(const Job *job, const int *lists, float *sums, long long most) {
  const Job j = *job;
  const int run = blockIdx.x / j.outputs, lane = threadIdx.x % 32, warps = blockDim.x / 32;
  const Rows rows(j, lists, run);
  const float *const w = block_weights(j);
  for (int k = blockIdx.y * warps + threadIdx.x / 32; k < rows.count; k += gridDim.y * warps) {
    const long long row = rows[k];
    float sum = 0;
    if (j.spread) {
      for (int i = lane; i < j.inputs; i += 32) {
        const Selection s = choose(j, row, i);
#pragma unroll
        for (int t = 0; t < taps; t++)
          if (s.c[t] > 0) sum += s.c[t] * __ldg(w + s.first + t * j.width);
      }
    } else {
#pragma unroll 8
      for (int i = lane; i < j.inputs; i += 32) sum += __ldg(w + __ldg(j.slots + row * j.width + i) * j.width + i);
    }
    sum = warp_sum(sum);
    if (lane == 0) sums[(run * most + k) * j.outputs + blockIdx.x % j.outputs] = sum;
  }
}

// pann_tally scores the sums of run blockIdx.x. Each thread writes its own pair: rows correct, and squared error.
extern "C" __global__ void pann_tally(const Job *job, const int *lists, const float *sums, long long most, double *tallies) {
  const Job j = *job;
  const Rows rows(j, lists, blockIdx.x);
  double correct = 0, squares = 0;
  for (int k = threadIdx.x; k < rows.count; k += blockDim.x) {
    const long long row = rows[k];
    const float *const got = sums + (blockIdx.x * most + k) * j.outputs;
    int best = 0;
    for (int o = 0; o < j.outputs; o++) {
      const double miss = target(j, read_truth(j, row, o), o) - got[o];
      squares += miss * miss;
      if (got[o] > got[best]) best = o;
    }
    correct += j.classes && best == read_truth(j, row, 0);
  }
  double *const pair = tallies + 2 * (blockIdx.x * blockDim.x + threadIdx.x);
  pair[0] = correct, pair[1] = squares;
}
