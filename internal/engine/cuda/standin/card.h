// The state of the stand-in cards, shared by the driver's files and the stand-in cuDNN.
//
// A call that NVIDIA's driver refuses is refused with the same code, and the reason is printed.
// A mistake that a card would let pass ends the process.
#pragma once

extern "C" {
#include <cuda.h>
}

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "threads.h"

namespace standin {

constexpr int max_threads = 1024;
constexpr size_t default_shared = 48 << 10, max_shared = 227 << 10;
constexpr int poison = 0xff;  // NaN in every float format, and -1

using Work = std::function<void()>;

struct Card {
  const char* name;
  int capability, multiprocessors, shared_limit;
  bool pools, prohibited;
  int references;
  size_t used;
  bool lost;
  long allocations, refuse_at, plans, refuse_plan_at, kernels, lose_at;  // for injected faults
  std::map<const void*, const char*> objects;                            // what must be destroyed before the context, by kind
};

struct Graph {
  struct Node {
    Work work;
    std::vector<Node*> after;
  };
  std::vector<std::shared_ptr<Node>> nodes;
};

// Work waits in its stream until the host asks for a result, so a missing wait shows.
struct Stream : std::enable_shared_from_this<Stream> {
  Card* card;
  std::deque<Work> queue;
  size_t done;

  Graph* capture;
  std::vector<Graph::Node*> tail;
  std::thread::id capturer;
  CUstreamCaptureMode mode;
  bool invalidated;

  void add(Work w);
  size_t end() const { return done + queue.size(); }
  void run_until(size_t position);
};

// A Refusal ends a call with a status.
struct Refusal {
  CUresult status;
};
[[noreturn]] void refuse(CUresult status, const char* format, ...) __attribute__((format(printf, 2, 3)));

// serve runs one call of the API under the lock that all cards share.
CUresult serve(const char* call, const Work& body);
#define SERVE(...) { return standin::serve(__func__, [&] __VA_ARGS__); }

// current returns the card whose context is current on this thread, and refuses if it is lost.
Card& current_card();

// own and disown track an object of the current card. known fails unless it is one, of that kind.
void own(const void* object, const char* kind);
void known(const void* object, const char* kind);
void disown(const void* object, const char* kind);

Stream& stream_of(CUstream s);

// await_card runs the current card's streams to their ends, which breaks any capture on the card.
void await_card();

// outside_capture refuses a call that is not allowed while this thread captures.
void outside_capture();

// check_memory fails unless the range lies in an allocation that work running now on card may use.
void check_memory(const Card& card, const void* p, size_t bytes, const char* what);
std::string describe_address(const void* p);

// map_guarded returns fresh memory that ends at an inaccessible page.
char* map_guarded(size_t bytes);

void report_faults();
size_t memory_size();
size_t draw(size_t n);
inline size_t round_up(size_t n, size_t multiple) { return (n + multiple - 1) / multiple * multiple; }

}  // namespace standin
