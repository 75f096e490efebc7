// The calls of cudnn_graph.h that this package makes. Enumerations are ints here,
// and handles and descriptors are integers, which Go may keep anywhere.
#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t (*GetVersion)(void);
    size_t (*GetCudartVersion)(void);
    const char *(*GetErrorString)(int);
    void (*GetLastErrorString)(char *, size_t);
    int (*Create)(uintptr_t *);
    int (*Destroy)(uintptr_t);
    int (*SetStream)(uintptr_t, void *);
    int (*BackendCreateDescriptor)(int, uintptr_t *);
    int (*BackendDestroyDescriptor)(uintptr_t);
    int (*BackendSetAttribute)(uintptr_t, int, int, int64_t, const void *);
    int (*BackendGetAttribute)(uintptr_t, int, int, int64_t, int64_t *, void *);
    int (*BackendFinalize)(uintptr_t);
    int (*BackendExecute)(uintptr_t, uintptr_t, uintptr_t);
} calls;

// Go cannot call through a C pointer.
static inline size_t getVersion(calls *c) { return c->GetVersion(); }
static inline size_t getCudartVersion(calls *c) { return c->GetCudartVersion(); }
static inline const char *getErrorString(calls *c, int status) { return c->GetErrorString(status); }
static inline void getLastErrorString(calls *c, char *text, size_t size) { c->GetLastErrorString(text, size); }
static inline int createHandle(calls *c, uintptr_t *handle) { return c->Create(handle); }
static inline int destroyHandle(calls *c, uintptr_t handle) { return c->Destroy(handle); }
static inline int setStream(calls *c, uintptr_t handle, void *stream) { return c->SetStream(handle, stream); }
static inline int createDescriptor(calls *c, int kind, uintptr_t *d) { return c->BackendCreateDescriptor(kind, d); }
static inline int destroyDescriptor(calls *c, uintptr_t d) { return c->BackendDestroyDescriptor(d); }
static inline int finalize(calls *c, uintptr_t d) { return c->BackendFinalize(d); }

static inline int setAttribute(calls *c, uintptr_t d, int name, int type, int64_t n, const void *values) {
    return c->BackendSetAttribute(d, name, type, n, values);
}

static inline int getAttribute(calls *c, uintptr_t d, int name, int type, int64_t room, int64_t *n, void *values) {
    return c->BackendGetAttribute(d, name, type, room, n, values);
}

static inline int execute(calls *c, uintptr_t handle, uintptr_t plan, uintptr_t pack) {
    return c->BackendExecute(handle, plan, pack);
}
