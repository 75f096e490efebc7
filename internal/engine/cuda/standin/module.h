// Turns the kernels of a source file into a Module. The Makefile lists their names from the PTX.
#pragma once

#include <bit>
#include <type_traits>
#include <utility>

#include "threads.h"

namespace standin {

template <auto kernel>
struct Entry;

template <class... Args, void (*kernel)(Args...)>
struct Entry<kernel> {
  static_assert(((sizeof(Args) == 8) && ...), "each argument of a kernel must have 8 bytes");
  static constexpr char kinds[] = {(std::is_pointer_v<Args> ? 'p' : std::is_floating_point_v<Args> ? 'd' : 'i')..., 0};

  static void call(const uint64_t* args) {
    [args]<size_t... i>(std::index_sequence<i...>) { kernel(std::bit_cast<Args>(args[i])...); }(std::index_sequence_for<Args...>{});
  }
};

}  // namespace standin

#define STANDIN_KERNEL(name) {#name, standin::Entry<name>::kinds, standin::Entry<name>::call},

// A module's only zero-initialised variables are its __shared__ ones, which the linker puts between these symbols.
extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];

#define STANDIN_MODULE(...) \
  static const standin::Kernel standin_kernels[] = {__VA_ARGS__{}}; \
  extern "C" __attribute__((visibility("default"))) const standin::Module module = {standin_kernels, __bss_start, _end};
