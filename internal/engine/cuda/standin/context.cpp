// The cards, their primary contexts and the objects that those hold.
#include <cstdlib>
#include <cstring>
#include <random>

#include "card.h"

namespace standin {
namespace {

// The first card is as wide as an H100, so small grids leave blocks idle. The second is so
// narrow that blocks must loop.
const Card usual[] = {
    {"Stand-in wide card", 90, 132, max_shared, true},
    {"Stand-in narrow card", 86, 2, 99 << 10, true},
};
Card cards[std::size(usual)];

// STANDIN_MODEL puts one of these in place of both.
const std::map<std::string, Card> models = {
    {"t4", {"Stand-in T4", 75, 2, 64 << 10, true}},
    {"rtx50", {"Stand-in RTX 50", 120, 2, 99 << 10, true}},
    {"virtual", {"Stand-in virtual GPU", 89, 2, 99 << 10, false}},
    {"prohibited", {"Stand-in prohibited card", 86, 2, 99 << 10, true, true}},
};

thread_local std::vector<Card*> contexts;  // the last is current

Card& card_at(CUdevice d) {
  if (d < 0 || d >= int(std::size(cards))) refuse(CUDA_ERROR_INVALID_DEVICE, "no card %d", d);
  if (cards[d].references == 0) {
    const char* model = getenv("STANDIN_MODEL");
    if (model && !models.count(model)) fail("STANDIN_MODEL names no model");
    cards[d] = model ? models.at(model) : usual[d];
  }
  return cards[d];
}

// fault returns this card's N in a variable of the form CARD:N,CARD:N, or else 0.
long fault(const char* variable, CUdevice d) {
  const char* value = getenv(variable);
  const char* mine = value ? strstr(value, (std::to_string(d) + ":").c_str()) : nullptr;
  return mine ? atol(mine + 2) : 0;
}

void check_leaks(const Card& card) {
  std::map<std::string, int> counts;
  for (auto [object, kind] : card.objects) counts[kind]++;
  std::string list;
  for (auto [kind, n] : counts) list += "\n  " + kind + ": " + std::to_string(n);
  if (!list.empty()) fail("the context still holds:%s", list.c_str());
}

int attribute(const Card& card, CUdevice_attribute a) {
  switch (a) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return card.capability / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return card.capability % 10;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return card.multiprocessors;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return card.shared_limit;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return card.pools;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE: return card.prohibited ? CU_COMPUTEMODE_PROHIBITED : CU_COMPUTEMODE_DEFAULT;
    default: fail("attribute %d is not served", a);
  }
}

}  // namespace

size_t memory_size() {
  const char* mib = getenv("STANDIN_MEMORY_MIB");
  return size_t(mib ? atol(mib) : 8192) << 20;
}

size_t draw(size_t n) {
  static std::minstd_rand generator;
  return generator() / 16 % n;
}

Card& current_card() {
  if (contexts.empty() || !contexts.back()->references) refuse(CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread");
  Card& card = *contexts.back();
  if (card.lost) throw Refusal{CUDA_ERROR_ILLEGAL_ADDRESS};
  return card;
}

void own(const void* object, const char* kind) { current_card().objects[object] = kind; }

void known(const void* object, const char* kind) {
  auto& objects = current_card().objects;
  auto o = objects.find(object);
  if (o == objects.end() || strcmp(o->second, kind) != 0) fail("%p is no live %s of the current context", object, kind);
}

void disown(const void* object, const char* kind) {
  known(object, kind);
  current_card().objects.erase(object);
}

}  // namespace standin

using namespace standin;

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuGetErrorString(CUresult, const char** text) SERVE({ *text = "refused by the stand-in"; })
CUresult cuDriverGetVersion(int* version) SERVE({ *version = CUDA_VERSION; })
CUresult cuDeviceGetCount(int* n) SERVE({ *n = std::size(cards); })
CUresult cuDeviceGet(CUdevice* d, int ordinal) SERVE({ *d = &card_at(ordinal) - cards; })
CUresult cuDeviceGetName(char* name, int size, CUdevice d) SERVE({ snprintf(name, size, "%s", card_at(d).name); })
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute a, CUdevice d) SERVE({ *value = attribute(card_at(d), a); })

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice d) SERVE({
  card_at(d);
  *bytes = memory_size();
})

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice d) SERVE({
  static std::once_flag once;
  std::call_once(once, report_faults);
  Card& card = card_at(d);
  if (card.prohibited) throw Refusal{CUDA_ERROR_UNKNOWN};
  if (card.references++ == 0) {
    card.refuse_at = fault("STANDIN_NO_MEMORY", d);
    card.refuse_plan_at = fault("STANDIN_NO_PLAN_MEMORY", d);
    card.lose_at = fault("STANDIN_LOSE", d);
  }
  *context = reinterpret_cast<CUcontext>(&card);
})

CUresult cuDevicePrimaryCtxRelease(CUdevice d) SERVE({
  Card& card = card_at(d);
  if (card.references == 0) refuse(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
  if (--card.references == 0 && !card.lost) check_leaks(card);
})

CUresult cuCtxPushCurrent(CUcontext context) SERVE({ contexts.push_back(reinterpret_cast<Card*>(context)); })

CUresult cuCtxPopCurrent(CUcontext* context) SERVE({
  if (contexts.empty()) refuse(CUDA_ERROR_INVALID_CONTEXT, "no context is current on this thread");
  if (context) *context = reinterpret_cast<CUcontext>(contexts.back());
  contexts.pop_back();
})
