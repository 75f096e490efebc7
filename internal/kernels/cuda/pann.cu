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

// Rows is one fold's part of an array that starts with the offsets of its parts.
struct Rows {
  const int *at;
  int count;
  // Only through __ldg does the assembler see that count is the same in every lane, and that shuffles need no guard.
  __device__ Rows(const int *lists, int fold) : at(lists + __ldg(lists + fold)), count(__ldg(lists + fold + 1) - __ldg(lists + fold)) {}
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

// read_value returns a value's bits. It does nothing with them, so the thread need not wait for them yet.
__device__ long long read_value(const Job &j, long long row, int input) {
  const long long at = row * j.inputs + input;
  return j.bytes ? ((const unsigned char *)j.values)[at] : ((const long long *)j.values)[at];
}

// read_input returns what choose needs: a value with spread, else its slot.
__device__ long long read_input(const Job &j, long long row, int input) {
  return j.spread ? read_value(j, row, input) : j.slots[row * j.width + input];
}

// locate is Input.locate in pann/input.go.
__device__ int locate(const Job &j, const Input &in, long long value, float &offset) {
  const double x = j.bytes ? (int)value : __longlong_as_double(value);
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
__device__ Selection choose(const Job &j, int input, long long read) {
  float f = 0;
  const int slot = j.spread ? locate(j, j.ranges[input], read, f) : (int)read;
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

// lane_sum gives the same total to each group of N lanes that are Step apart. Its shuffles overlap, as those of a tree cannot.
template <int N, int Step> __device__ float lane_sum(float x) {
  float v[N] = {x};
#pragma unroll
  for (int k = 1; k < N; k++) v[k] = __shfl_xor_sync(every_lane, x, k * Step);
  return pairwise<N>(v);
}

__device__ float *block_weights(const Job &j) { return j.weights + (long long)blockIdx.x * j.cells; }

// The plain rule (sequential, additive, no spread) takes its rows a batch at a time, with the same result. Row b's sum is
// its sum under the weights before the batch, plus each earlier row's step times the number of slots that the two share.
// So the rows of a batch share one reduction and one barrier, and only a multiply-add lies between one step and the next.
constexpr int batch = 16;

// A Batch is what one thread needs of it: the slots of its four inputs in each row, and the
// overlaps of row (lane % batch) with the others as 16-bit counts, which are 0 from itself on.
struct Batch {
  unsigned slots[batch], overlaps[batch / 2];
  float truth;
};

template <int N> __device__ void load_quads(unsigned (&to)[N], const uint4 *from, int stride) {
#pragma unroll
  for (int k = 0; k < N; k += 4) {
    const uint4 v = from[k / 4 * stride];
    to[k] = v.x, to[k + 1] = v.y, to[k + 2] = v.z, to[k + 3] = v.w;
  }
}

__device__ int differing_bytes(unsigned a, unsigned b) { return __popc(((((a ^ b) & 0x7f7f7f7f) + 0x7f7f7f7f) | (a ^ b)) & 0x80808080); }

// fold_lanes takes N values in each lane, and leaves in v[0] the total of value (lane % N) over each group of N lanes.
template <int N> __device__ void fold_lanes(float *v) {
  if constexpr (N > 1) {
    const bool upper = threadIdx.x & N / 2;
#pragma unroll
    for (int k = 0; k < N / 2; k++) {
      const float low = v[k], high = v[k + N / 2];
      v[k] = (upper ? high : low) + __shfl_xor_sync(every_lane, upper ? low : high, N / 2);
    }
    fold_lanes<N / 2>(v);
  }
}

} // namespace

// pann_arrange prepares batch blockIdx.x of fold blockIdx.y for pann_plain with so many threads. It writes slots
// (fold, batch, 4, thread, 4 rows) and overlaps (fold, batch, row, row), and has a thread for each of those.
extern "C" __global__ void pann_arrange(const Job *job, const int *lists, long long threads, uint4 *slots, unsigned short *overlaps) {
  const Job j = *job;
  const Rows rows(lists, blockIdx.y);
  const long long at = (long long)blockIdx.y * gridDim.x + blockIdx.x;
  const auto row = [&](int b) { return j.slots + (long long)rows[blockIdx.x * batch + b] * j.width; };
  for (int i = threadIdx.x; i < 4 * threads; i += blockDim.x) {
    const int first = i / (int)threads * 4, word = i % (int)threads;
    const auto get = [&](int b) { return 4 * word < j.width ? __ldg((const unsigned *)row(first + b) + word) : 0; };
    slots[at * 4 * threads + i] = uint4{get(0), get(1), get(2), get(3)};
  }
  const int later = threadIdx.x / batch, earlier = threadIdx.x % batch;
  const uint4 *const a = (const uint4 *)row(later), *const b = (const uint4 *)row(earlier);
  int shared = earlier < later ? j.inputs : 0;
  for (int k = 0; earlier < later && k < j.width / 16; k++) {
    const uint4 x = a[k], y = b[k];
    shared -= differing_bytes(x.x, y.x) + differing_bytes(x.y, y.y) + differing_bytes(x.z, y.z) + differing_bytes(x.w, y.w);
  }
  overlaps[at * batch * batch + threadIdx.x] = shared;
}

// pann_plain is an epoch of the plain rule, on folds of at most so many batches.
// A thread has four inputs, whose weights stay in its own bank of shared memory.
extern "C" __global__ void __launch_bounds__(768, 1)
    pann_plain(const Job *job, const int *lists, long long batches, const uint4 *slots, const uint4 *overlaps) {
  const Job j = *job;
  const int threads = blockDim.x, lane = threadIdx.x % 32, mine = lane % batch, output = blockIdx.x % j.outputs;
  const Run *const run = j.runs + blockIdx.x / j.outputs;
  const int fold = __ldg(&run->fold), depth = j.cells / j.width;
  const Rows rows(lists, fold);
  const float gain = run->rate / j.inputs;
  float *const partial = (float *)dynamic_shared(), *const stored = block_weights(j) + 4 * threadIdx.x;
  char *const w = (char *)(partial + 2 * threads + 4 * (threadIdx.x - lane) + lane); // (slot, warp, 4, lane)
  const auto weight = [&](unsigned slot, int k) -> float & { return ((float *)(w + slot * (16 * threads)))[32 * k]; };

  float real[4]; // 0 past the last input, where the weights stay 0
#pragma unroll
  for (int k = 0; k < 4; k++) {
    real[k] = 4 * (int)threadIdx.x + k < j.inputs;
    for (int slot = 0; slot < depth; slot++) weight(slot, k) = real[k] ? stored[slot * j.width + k] : 0;
  }

  // These loads must not use __ldg, which would let the assembler put them off until they are needed.
  int row = rows[mine];
  const auto fetch = [&](int n) {
    const long long at = fold * batches + (n < batches ? n : 0);
    Batch b;
    load_quads(b.slots, slots + at * 4 * threads + threadIdx.x, threads);
    load_quads(b.overlaps, overlaps + (at * batch + mine) * 2, 1);
    b.truth = read_truth(j, row, output), row = rows[(n + 1) * batch + mine];
    return b;
  };
  Batch next = fetch(0);
#pragma unroll 1
  for (int n = 0; n * batch < rows.count; n++) {
    const Batch now = next;
    next = fetch(n + 1);
    float sums[batch];
#pragma unroll
    for (int b = 0; b < batch; b++) {
      float selected[4];
#pragma unroll
      for (int k = 0; k < 4; k++) selected[k] = weight(__byte_perm(now.slots[b], 0, 0x4440 + k), k);
      sums[b] = pairwise<4>(selected);
    }
    fold_lanes<batch>(sums);
    float *const pooled = partial + n % 2 * threads; // alternating halves save a second barrier
    pooled[threadIdx.x] = sums[0];
    __syncthreads();
    float sum = 0;
#pragma unroll 1
    for (int from = lane; from < threads; from += 256) {
      float some[8];
#pragma unroll
      for (int k = 0; k < 8; k++) some[k] = from + 32 * k < threads ? pooled[from + 32 * k] : 0;
      sum += pairwise<8>(some);
    }
    sum += __shfl_xor_sync(every_lane, sum, batch);

    const float own_gain = n * batch + mine < rows.count ? gain : 0;
    float own_step = own_gain * (target(j, now.truth, output) - sum);
#pragma unroll
    for (int b = 0; b < batch; b++) {
      const float step = __shfl_sync(every_lane, own_step, b);
      // A count under the exponent of 2^23 is a float without a conversion.
      const float overlap = __uint_as_float(__byte_perm(now.overlaps[b / 2], 0x4b000000, b % 2 ? 0x7432 : 0x7410)) - 8388608.f;
      own_step -= own_gain * overlap * step;
      // Picking the slots in another way stops the compiler from keeping all their addresses from above.
      float *cell[4], old[4];
#pragma unroll
      for (int k = 0; k < 4; k++) cell[k] = &weight(__byte_perm(0, now.slots[b], 4 + k), k), old[k] = *cell[k];
#pragma unroll
      for (int k = 0; k < 4; k++) *cell[k] = old[k] + real[k] * step;
    }
  }

#pragma unroll
  for (int k = 0; k < 4; k++)
    for (int slot = 0; real[k] && slot < depth; slot++) stored[slot * j.width + k] = weight(slot, k);
}

// pann_encode looks up the slot of every value.
extern "C" __global__ void pann_encode(const Job *job) {
  const Job j = *job;
  float offset;
  for (long long row = blockIdx.x; row < j.rows; row += gridDim.x)
    for (int i = threadIdx.x; i < j.width; i += blockDim.x) j.slots[row * j.width + i] = i < j.inputs ? locate(j, j.ranges[i], read_value(j, row, i), offset) : 0;
}

// pann_epoch serves every rule and size; it is generalEpoch in pann/cpu_rules.go. With cached, the weights are kept in
// shared memory. With changes (run, output, gridDim.y, 2, cell) it is the first half of the batch form: blocks share
// the rows, leave the weights alone, and add up each cell's corrections and how many there were.
extern "C" __global__ void __launch_bounds__(896) pann_epoch(const Job *job, const int *lists, long long cached, float *changes) {
  const Job j = *job;
  const int output = blockIdx.x % j.outputs, lane = threadIdx.x % 32;
  const float rate = j.runs[blockIdx.x / j.outputs].rate;
  const Rows rows(lists, __ldg(&j.runs[blockIdx.x / j.outputs].fold));
  float *const partial = (float *)dynamic_shared(), *const stored = block_weights(j), *const w = cached ? partial + 128 : stored;
  float *const into = changes ? changes + ((long long)blockIdx.x * gridDim.y + blockIdx.y) * 2 * j.cells : w;
  for (int i = threadIdx.x; cached && i < j.cells; i += blockDim.x) w[i] = stored[i];
  __syncthreads();

  const int own = (int)threadIdx.x < j.inputs ? threadIdx.x : 0; // a thread's first input is read a row ahead
  int row = rows[blockIdx.y], next_row = rows[blockIdx.y + gridDim.y];
  long long ahead = read_input(j, row, own);
  float truth = read_truth(j, row, output);
  for (int k = blockIdx.y, turn = 0; k < rows.count; k += gridDim.y, turn ^= 64) {
    const Selection first = choose(j, own, ahead);
    const float wanted = target(j, truth, output);
    const int later_row = rows[k + 2 * gridDim.y];
    ahead = read_input(j, next_row, own), truth = read_truth(j, next_row, output);
    float sum = 0, norm = 0; // the total of C²·W for variant 2, else of C²
    for (int i = threadIdx.x; i < j.inputs; i += blockDim.x) {
      const Selection s = i == own ? first : choose(j, i, read_input(j, row, i));
#pragma unroll
      for (int t = 0; t < taps; t++)
        if (s.c[t] > 0) {
          const float part = s.c[t] * w[s.first + t * j.width];
          sum += part, norm += s.c[t] * (j.multiply ? part : s.c[t]);
        }
    }
    float both[2] = {sum, norm}; // even lanes total the one, and odd lanes the other
    fold_lanes<2>(both);
    float total = lane_sum<4, 8>(lane_sum<4, 2>(both[0]));
    if (blockDim.x > 32) {
      if (lane < 2) partial[turn + threadIdx.x / 32 * 2 + lane] = total;
      __syncthreads();
      const int filled = blockDim.x / 32 * 2;
      total = (lane < filled ? partial[turn + lane] : 0) + (lane + 32 < filled ? partial[turn + lane + 32] : 0);
      total = lane_sum<4, 8>(lane_sum<4, 2>(total));
    }
    sum = __shfl_sync(every_lane, total, 0), norm = __shfl_sync(every_lane, total, 1);
    const float miss = rate * (wanted - sum);
    const bool scaling = j.multiply && (norm >= 1e-12f || norm <= -1e-12f);
    const float step = miss / (scaling || j.exact ? norm : j.inputs);
    for (int i = threadIdx.x; i < j.inputs; i += blockDim.x) {
      const Selection s = i == own ? first : choose(j, i, read_input(j, row, i));
#pragma unroll
      for (int t = 0; t < taps; t++)
        if (s.c[t] > 0) {
          const int cell = s.first + t * j.width;
          into[cell] += s.c[t] * (scaling ? step * w[cell] : step);
          if (changes) into[j.cells + cell] += 1;
        }
    }
    row = next_row, next_row = later_row;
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
// With cached, which needs slots, shared memory holds the weights as (slot, 4, width / 4), so that a lane reads four slots at once.
extern "C" __global__ void pann_sums(const Job *job, const int *lists, float *sums, long long most, long long cached) {
  const Job j = *job;
  const int run = blockIdx.x / j.outputs, lane = threadIdx.x % 32, warps = blockDim.x / 32;
  const Rows rows(lists, __ldg(&j.runs[run].fold));
  const float *const w = block_weights(j);
  float *const copy = (float *)dynamic_shared();
  const int words = j.width / 4;
  for (int cell = threadIdx.x; cached && cell < j.cells; cell += blockDim.x) {
    const int i = cell % j.width;
    copy[cell - i + i % 4 * words + i / 4] = i < j.inputs ? w[cell] : 0;
  }
  __syncthreads();
  for (int k = blockIdx.y * warps + threadIdx.x / 32; k < rows.count; k += gridDim.y * warps) {
    const long long row = rows[k];
    float sum = 0;
    if (cached) {
      for (int from = lane; from < words; from += 32 * 8) {
        unsigned slots[8];
#pragma unroll
        for (int u = 0; u < 8; u++) slots[u] = from + 32 * u < words ? __ldg((const unsigned *)(j.slots + row * j.width) + from + 32 * u) : 0;
#pragma unroll
        for (int u = 0; u < 32; u++)
          if (from + u / 4 * 32 < words) sum += copy[(slots[u / 4] >> u % 4 * 8 & 255) * j.width + u % 4 * words + from + u / 4 * 32];
      }
    } else {
      for (int i = lane; i < j.inputs; i += 32) {
        const Selection s = choose(j, i, read_input(j, row, i));
#pragma unroll
        for (int t = 0; t < taps; t++)
          if (s.c[t] > 0) sum += s.c[t] * __ldg(w + s.first + t * j.width);
      }
    }
    sum = lane_sum<2, 16>(lane_sum<4, 4>(lane_sum<4, 1>(sum)));
    if (lane == 0) sums[(run * most + k) * j.outputs + blockIdx.x % j.outputs] = sum;
  }
}

// pann_tally scores the sums of run blockIdx.x. Each thread writes its own pair: rows correct, and squared error.
extern "C" __global__ void pann_tally(const Job *job, const int *lists, const float *sums, long long most, double *tallies) {
  const Job j = *job;
  const Rows rows(lists, j.runs[blockIdx.x].fold);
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
