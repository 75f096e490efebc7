// The static libcuda.a that scripts/build-gpu.sh links in place of NVIDIA's library, so that
// the binary starts on a machine without a driver. Each call is one jump through a slot.
// The script lists the calls of cuda.h in calls.h, as CALL(name).
//
// The symbols are hidden: cuDNN and the driver itself must bind to the real ones.
#include <dlfcn.h>

#define HIDDEN __attribute__((visibility("hidden")))

static int missing(void) { return 500; } // CUDA_ERROR_NOT_FOUND

#define CALL(name)                                     \
    HIDDEN void *nasgpu_slot_##name = (void *)missing; \
    __asm__(".pushsection .text\n"                     \
            ".globl " #name "\n"                       \
            ".hidden " #name "\n"                      \
            ".type " #name ", @function\n"             \
            #name ": jmp *nasgpu_slot_" #name "(%rip)\n" \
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
