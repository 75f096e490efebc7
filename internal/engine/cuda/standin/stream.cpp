// Streams and events.
#include "card.h"

namespace standin {
namespace {

std::map<CUstream, std::shared_ptr<Stream>> streams;

struct Event {
  unsigned flags;
  std::shared_ptr<Stream> stream;
  size_t position;

  void await() const {
    if (stream) stream->run_until(position);
  }
};

Event& event_of(CUevent e) {
  known(e, "event");
  return *reinterpret_cast<Event*>(e);
}

Stream& uncaptured(CUstream stream) {
  Stream& s = stream_of(stream);
  if (s.capture) {
    s.invalidated = true;
    refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the stream is capturing");
  }
  return s;
}

}  // namespace

void Stream::add(Work w) {
  if (!capture) return queue.push_back(std::move(w));
  if (invalidated) refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "an earlier call broke the capture");
  capture->nodes.emplace_back(new Graph::Node{std::move(w), tail});
  tail = {capture->nodes.back().get()};
}

void Stream::run_until(size_t position) {
  while (done < position) {
    Work w = std::move(queue.front());
    queue.pop_front();
    done++;
    w();
  }
}

Stream& stream_of(CUstream s) {
  known(s, "stream");
  return *streams[s];
}

void await_card() {
  for (auto& [handle, s] : streams) {
    if (current_card().objects.count(handle)) uncaptured(handle).run_until(s->end());
  }
}

void outside_capture() {
  for (auto& [handle, s] : streams) {
    bool mine = s->capturer == std::this_thread::get_id();
    if (!s->capture || s->mode == CU_STREAM_CAPTURE_MODE_RELAXED || (!mine && s->mode != CU_STREAM_CAPTURE_MODE_GLOBAL)) continue;
    s->invalidated = true;
    refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not allowed during a capture");
  }
}

}  // namespace standin

using namespace standin;

CUresult cuStreamCreate(CUstream* stream, unsigned flags) SERVE({
  if (flags != CU_STREAM_NON_BLOCKING) fail("a blocking stream would wait for the default stream");
  auto s = std::make_shared<Stream>();
  s->card = &current_card();
  *stream = reinterpret_cast<CUstream>(s.get());
  streams[*stream] = s;
  own(*stream, "stream");
})

CUresult cuStreamDestroy(CUstream stream) SERVE({
  Stream& s = uncaptured(stream);
  disown(stream, "stream");
  s.run_until(s.end());
  streams.erase(stream);
})

CUresult cuEventCreate(CUevent* event, unsigned flags) SERVE({
  own(*event = reinterpret_cast<CUevent>(new Event{flags}), "event");
})

CUresult cuEventDestroy(CUevent event) SERVE({
  disown(event, "event");
  delete reinterpret_cast<Event*>(event);
})

CUresult cuEventRecord(CUevent event, CUstream stream) SERVE({
  Stream& s = stream_of(stream);
  if (s.capture) fail("the host could never wait for an event that is recorded in a capture");
  Event& e = event_of(event);
  e.stream = s.shared_from_this();
  e.position = s.end();
})

CUresult cuEventSynchronize(CUevent event) SERVE({
  outside_capture();
  event_of(event).await();
})

// The stand-in's clock ticks one microsecond for each piece of work on a stream.
CUresult cuEventElapsedTime(float* milliseconds, CUevent from, CUevent to) SERVE({
  for (Event* e : {&event_of(from), &event_of(to)}) {
    if (!e->stream || e->flags & CU_EVENT_DISABLE_TIMING) refuse(CUDA_ERROR_INVALID_HANDLE, "the event has no time");
    if (e->stream->done < e->position) refuse(CUDA_ERROR_NOT_READY, "nothing has waited for the event");
  }
  *milliseconds = 1e-3f * (float(event_of(to).position) - float(event_of(from).position));
})
