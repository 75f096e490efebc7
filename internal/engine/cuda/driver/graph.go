//go:build gpu

package driver

// #include <cuda.h>
import "C"

import (
	"errors"
	"slices"
	"unsafe"
)

// A Graph is captured work that one call launches again. Its launches never overlap each other.
type Graph struct{ exec C.CUgraphExec }

// A Node is one piece of work in a capture. It means nothing once that capture has ended.
type Node uintptr

// Capture records, without running it, the work that f queues on the stream:
// Launch, Zero and cuDNN's convolutions. f must not allocate, copy or wait.
func (s *Stream) Capture(f func() error) (*Graph, error) {
	s.card.captures.RLock()
	// The relaxed mode restricts no thread. That leaves other sessions free to allocate,
	// and cuDNN free to set itself up when a plan first runs inside a capture.
	if err := check("starting a capture", C.cuStreamBeginCapture(s.c(), C.CU_STREAM_CAPTURE_MODE_RELAXED)); err != nil {
		s.card.captures.RUnlock()
		return nil, err
	}
	err := f()
	var graph C.CUgraph
	ended := check("ending a capture", C.cuStreamEndCapture(s.c(), &graph))
	s.card.captures.RUnlock()
	if graph != nil {
		defer C.cuGraphDestroy(graph)
	}
	if err := errors.Join(err, ended); err != nil {
		return nil, err
	}
	var exec C.CUgraphExec
	if err := check("preparing a graph", C.cuGraphInstantiateWithFlags(&exec, graph, 0)); err != nil {
		return nil, err
	}
	return &Graph{exec}, nil
}

// Tail returns, during a capture, the nodes that the stream's next work would wait for.
func (s *Stream) Tail() ([]Node, error) {
	var (
		status C.CUstreamCaptureStatus
		nodes  *C.CUgraphNode
		n      C.size_t
	)
	if err := check("reading a capture", C.cuStreamGetCaptureInfo(s.c(), &status, nil, nil, &nodes, &n)); err != nil {
		return nil, err
	}
	if status != C.CU_STREAM_CAPTURE_STATUS_ACTIVE {
		return nil, errors.New("reading a capture: the stream is not capturing, or an earlier call broke its capture")
	}
	// The array is the driver's, and good only until the next call on the stream.
	return slices.Clone(unsafe.Slice((*Node)(unsafe.Pointer(nodes)), n)), nil
}

// After makes the next work of a capture wait for these nodes and no others. Nodes may repeat.
func (s *Stream) After(nodes []Node) error {
	nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
	return check("ordering a capture", C.cuStreamUpdateCaptureDependencies(s.c(),
		(*C.CUgraphNode)(unsafe.Pointer(unsafe.SliceData(nodes))), C.size_t(len(nodes)),
		C.CU_STREAM_SET_CAPTURE_DEPENDENCIES))
}

// Run queues a graph.
func (s *Stream) Run(g *Graph) error {
	return check("launching a graph", C.cuGraphLaunch(g.exec, s.c()))
}

// Close releases the graph. Launches that are queued still run.
func (g *Graph) Close() error { return check("closing a graph", C.cuGraphExecDestroy(g.exec)) }
