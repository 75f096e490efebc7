// This header stands before the toolkit's cuda.h on the include path. It pins the calls that
// later toolkits renamed to their CUDA 12.0 forms, which gorgonia.org/cu is written against
// and which every driver since exports. So one binary serves drivers for CUDA 12 and 13.
#ifndef NASGPU_CUDA_H
#define NASGPU_CUDA_H

#include_next <cuda.h>

#undef cuCtxCreate
#undef cuEventElapsedTime
#undef cuGraphAddDependencies
#undef cuGraphGetEdges
#undef cuMemAdvise
#undef cuMemPrefetchAsync
#undef cuStreamGetCaptureInfo
#undef cuStreamUpdateCaptureDependencies
#define cuCtxCreate cuCtxCreate_v2
#define cuStreamGetCaptureInfo cuStreamGetCaptureInfo_v2

CUresult cuCtxCreate(CUcontext *, unsigned int, CUdevice);
CUresult cuEventElapsedTime(float *, CUevent, CUevent);
CUresult cuGraphAddDependencies(CUgraph, const CUgraphNode *, const CUgraphNode *, size_t);
CUresult cuGraphGetEdges(CUgraph, CUgraphNode *, CUgraphNode *, size_t *);
CUresult cuMemAdvise(CUdeviceptr, size_t, CUmem_advise, CUdevice);
CUresult cuMemPrefetchAsync(CUdeviceptr, size_t, CUdevice, CUstream);
CUresult cuStreamGetCaptureInfo(CUstream, CUstreamCaptureStatus *, cuuint64_t *, CUgraph *,
                                const CUgraphNode **, size_t *);
CUresult cuStreamUpdateCaptureDependencies(CUstream, CUgraphNode *, size_t, unsigned int);

// nasgpu_start_driver points every call at an opened libcuda.so.1 and returns its cuInit's result.
int nasgpu_start_driver(void *library);

#endif
