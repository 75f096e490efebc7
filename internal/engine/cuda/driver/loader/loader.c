// The static libcuda.a that scripts/build-gpu.sh links in place of NVIDIA's library, so that
// the binary starts on a machine without a driver. Each call is one jump through a slot.
// The script lists the calls of cuda.h in calls.h, as CALL(name).
//
// The symbols are hidden: cuDNN and the driver itself must bind to the real ones.
#include <dlfcn.h>

#define HIDDEN __attribute__((visibility("hidden")))

static int missing(void) { return 500; } // CUDA_ERROR_NOT_FOUND

#if defined(__x86_64__)
#define JUMP(slot) "jmp *" #slot "(%rip)\n"
#elif defined(__aarch64__) // x16 is the register that the calling convention leaves to such stubs.
#define JUMP(slot) "adrp x16, " #slot "\nldr x16, [x16, :lo12:" #slot "]\nbr x16\n"
#else
#error "the GPU build needs x86-64 or arm64"
#endif

#define CALL(name)                                     \
    HIDDEN void *nasgpu_slot_##name = (void *)missing; \
    __asm__(".pushsection .text\n"                     \
            ".balign 4\n"                              \
            ".globl " #name "\n"                       \
            ".hidden " #name "\n"                      \
            ".type " #name ", %function\n"             \
            #name ": " JUMP(nasgpu_slot_##name)        \
            ".popsection");
#include "calls.h"
#undef CALL

// gorgonia.org/cu calls cuInit as the program starts and exits if it fails. The real one
// waits until a card is asked for, which also keeps it out of commands that need none.
HIDDEN int cuInit(unsigned flags) { return 0; }

static void bind(void **slot, void *library, const char *name) {
    void *call = dlsym(library, name);
    if (call) *slot = call;
}

HIDDEN int nasgpu_start_driver(void *library) {
#define CALL(name) bind(&nasgpu_slot_##name, library, #name);
#include "calls.h"
    void *init = (void *)missing;
    bind(&init, library, "cuInit");
    return ((int (*)(unsigned))init)(0);
}
