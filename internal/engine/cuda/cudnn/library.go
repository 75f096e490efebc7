//go:build gpu

package cudnn

/*
#cgo CFLAGS: -D_GNU_SOURCE
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdlib.h>
#include "table.h"

// bind fills the table and names the library's file, or returns the loader's complaint.
static const char *bind(void *library, calls *c, const char **path) {
#define BIND(name) if (!(c->name = dlsym(library, "cudnn" #name))) return dlerror();
	BIND(GetVersion) BIND(GetCudartVersion) BIND(GetErrorString) BIND(GetLastErrorString)
	BIND(Create) BIND(Destroy) BIND(SetStream)
	BIND(BackendCreateDescriptor) BIND(BackendDestroyDescriptor) BIND(BackendSetAttribute)
	BIND(BackendGetAttribute) BIND(BackendFinalize) BIND(BackendExecute)
	Dl_info info;
	if (dladdr(c->GetVersion, &info)) *path = info.dli_fname;
	return NULL;
}

static int hasParts(void *library) { return dlsym(library, "cudnnGraphVersionCheck") != NULL; }
*/
import "C"

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"unsafe"
)

const installAdvice = "install it with 'pip install nvidia-cudnn-cu12', 'conda install -c conda-forge libcudnn' " +
	"or NVIDIA's libcudnn9-cuda-12 package, or set NASGPU_CUDNN to its folder"

// A Library is cuDNN, open for the rest of the process.
type Library struct {
	Path    string
	Version string // such as 9.20.0
	CUDA    int    // the major version of CUDA that it was built for

	calls    *C.calls
	creating sync.Mutex // cuDNN asks that its first handle be made alone
	ranking  sync.Mutex // its heuristics of mode B are not thread-safe
}

// Load finds cuDNN 9, once for the process: at NASGPU_CUDNN if that is set, and otherwise on the
// loader's path, under VIRTUAL_ENV, CONDA_PREFIX or CUDA_HOME, or among python3's packages.
func Load() (*Library, error) { return loadOnce() }

var loadOnce = sync.OnceValues(load)

func load() (*Library, error) {
	runtime.LockOSThread() // the loader's complaint belongs to the thread
	defer runtime.UnlockOSThread()
	var complaints []string
	for path := range candidatePaths() {
		lib, err := open(path)
		if err == nil {
			return lib, nil
		}
		complaints = append(complaints, err.Error())
	}
	cause := strings.Join(complaints, "; ")
	if os.Getenv("NASGPU_CUDNN") != "" {
		return nil, fmt.Errorf("NASGPU_CUDNN does not name cuDNN 9 (%s); set it to the folder of %s, or unset it",
			cause, soname)
	}
	return nil, fmt.Errorf("cuDNN 9 was not found (%s); %s", cause, installAdvice)
}

func open(path string) (*Library, error) {
	library := dlopen(path)
	if library == nil {
		return nil, errors.New(C.GoString(C.dlerror()))
	}
	lib := &Library{calls: new(C.calls)}
	var file *C.char
	if complaint := C.bind(library, lib.calls, &file); complaint != nil {
		return nil, errors.New(C.GoString(complaint))
	}
	lib.Path = C.GoString(file)
	// NVIDIA's file only forwards to its parts, and aborts the process if it cannot open the main one.
	const mainPart = "libcudnn_graph.so.9"
	beside := filepath.Join(filepath.Dir(lib.Path), mainPart)
	if C.hasParts(library) != 0 && dlopen(beside) == nil && dlopen(mainPart) == nil {
		return nil, fmt.Errorf("%s is incomplete: %s", lib.Path, C.GoString(C.dlerror()))
	}
	for _, neighbour := range pipNeighbours(lib.Path) {
		dlopen(neighbour) // an engine that needs a missing one does not build
	}
	version := int(C.getVersion(lib.calls))
	if version/10000 != 9 {
		return nil, fmt.Errorf("%s is version %d", lib.Path, version)
	}
	lib.Version = fmt.Sprintf("9.%d.%d", version%10000/100, version%100)
	lib.CUDA = int(C.getCudartVersion(lib.calls)) / 1000
	return lib, nil
}

func dlopen(path string) unsafe.Pointer {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	return C.dlopen(name, C.RTLD_LAZY)
}
