//go:build gpu

package cudnn

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"
)

// A model is a card as cuDNN is told of it. With that in place of a handle, NVIDIA's library
// checks descriptors, ranks engines and builds plans on a machine that has no card.
type model struct {
	name                             string
	capability, sms, shared, threads int
}

var models = []model{
	{"Tesla T4", 750, 40, 64 << 10, 1024},
	{"NVIDIA A100-SXM4-80GB", 800, 108, 163 << 10, 2048},
	{"NVIDIA GeForce RTX 4090", 890, 128, 99 << 10, 1536},
	{"NVIDIA H100 80GB HBM3", 900, 132, 227 << 10, 2048},
	{"NVIDIA B200", 1000, 148, 227 << 10, 2048},
	{"NVIDIA GeForce RTX 5090", 1200, 170, 99 << 10, 1536},
}

// handle returns a Handle of the real library that can plan for the model but not run.
func (m model) handle(tb testing.TB) *Handle {
	tb.Helper()
	runtime.LockOSThread()
	tb.Cleanup(runtime.UnlockOSThread)
	tb.Setenv("NASGPU_CUDNN", installed(tb, "lib/"+soname))
	lib, err := load()
	if err != nil {
		tb.Fatal(err)
	}
	const kindDevice, deviceJSON, heuristicsDevice, planDevice, typeChar = 38, 2702, 204, 407, 24
	text := fmt.Appendf(nil, `{"deviceName":%q,"deviceVer":%d,"multiProcessorCount":%d,
		"maxSharedMemoryPerBlockOptin":%d,"maxThreadsPerSM":%d,"warpSize":32,"maxSharedMemoryPerBlock":49152,
		"reservedSharedMemoryPerBlock":1024,"maxRegistersPerSM":65536,"maxCtasPerSM":16,"maxThreadsPerBlock":1024,
		"regsPerBlock":65536,"totalGlobalMem":16000000000,"smClockRateKHz":1700000,"l2CacheSize":41943040,
		"maxBlockSize":[1024,1024,64],"memClockRateKHz":2600000,"maxGridSize":[2147483647,65535,65535],
		"supportCoopLaunch":1,"pciDeviceId":0,"isTccDriver":0,"cudaDeviceId":0,"driverVer":13000}`+"\x00",
		m.name, m.capability, m.sms, m.shared, m.threads)
	s := scope{lib: lib}
	tb.Cleanup(s.close)
	device := s.build(kindDevice, attribute{deviceJSON, typeChar, len(text) - 1, unsafe.Pointer(&text[0])})
	if s.err != nil {
		tb.Fatal(s.err)
	}
	h := &Handle{lib: lib}
	h.users.Store(1)
	h.target.heuristics = []attribute{attr(heuristicsDevice, typeDescriptor, device)}
	h.target.plan = []attribute{attr(planDevice, typeDescriptor, device)}
	return h
}

func drawProblem(r *rand.Rand) Problem {
	pick := func(values ...int) int { return values[r.IntN(len(values))] }
	k := pick(1, 3, 5, 7, 9, 11)
	p := Problem{
		Pass: Pass(r.IntN(3)), N: pick(1, 17, 128), H: pick(1, 2, 7, 28), W: pick(1, 3, 14, 32),
		C: pick(4, 8, 24, 120, 216, 640), K: pick(8, 48, 120, 256), KH: k, KW: k,
		Stride: pick(1, 1, 2), Top: k / 2, Left: k / 2,
	}
	if min(p.H, p.W) >= 4 && r.IntN(2) == 0 { // a stem with explicit padding
		k, padding := pick(2, 3, 4), pick(0, 1)
		p.KH, p.KW, p.Top, p.Left = k, k, padding, padding
	}
	return p
}

// checkPlan plans p and returns the numerical notes of its engine.
func checkPlan(t *testing.T, h *Handle, p Problem, mode Mode) []int32 {
	t.Helper()
	plan, err := h.Plan(p, mode)
	if err != nil {
		t.Fatal(err)
	}
	s := scope{lib: h.lib}
	defer s.close()
	notes, _ := s.notes(plan.scope.owned[0])
	if !p.BF16 && slices.Contains(notes, noteTensorCore) ||
		p.Deterministic && slices.Contains(notes, noteNondeterministic) ||
		slices.Contains(notes, noteReducedSums) || slices.Contains(notes, noteDownConverts) {
		t.Errorf("%v: its engine has the notes %v", p, notes)
	}
	if err := plan.Close(); err != nil || s.err != nil {
		t.Fatal(err, s.err)
	}
	return notes
}

func TestRealLibraryPlans(t *testing.T) {
	for _, m := range models {
		t.Run(m.name, func(t *testing.T) {
			h, r := m.handle(t), rand.New(rand.NewPCG(1, uint64(m.capability)))
			for range 60 {
				p := drawProblem(r)
				p.BF16, p.Deterministic = m.capability >= 800 && r.IntN(3) > 0, r.IntN(2) == 0
				checkPlan(t, h, p, Fallback)
				if notes := checkPlan(t, h, p, Heuristic); p.BF16 && p.C%8 == 0 && !slices.Contains(notes, noteTensorCore) {
					t.Errorf("%v: no tensor cores", p)
				}
			}
			if n := h.users.Load(); n != 1 {
				t.Errorf("the handle has %d users after its plans have closed", n)
			}
		})
	}
}

// deliveredLayers are convolutions of the networks that searches deliver, without their batch.
var deliveredLayers = map[string]Problem{
	"the baseline's stem":       {H: 32, W: 32, C: 8, K: 16, KH: 2, KW: 2, Stride: 1},
	"the baseline's large stem": {H: 128, W: 96, C: 8, K: 32, KH: 4, KW: 4, Stride: 2, Top: 1, Left: 1},
	"the baseline's odd map":    {H: 31, W: 31, C: 16, K: 96, KH: 3, KW: 3, Stride: 1, Top: 1, Left: 1},
	"a kernel cut to its map":   {H: 1, W: 9, C: 48, K: 48, KH: 1, KW: 5, Stride: 1, Left: 2},
	"ResNet's stem":             {H: 224, W: 224, C: 8, K: 64, KH: 7, KW: 7, Stride: 2, Top: 3, Left: 3},
	"ResNet's strided layer":    {H: 56, W: 56, C: 128, K: 128, KH: 3, KW: 3, Stride: 2, Top: 1, Left: 1},
	"ResNet's widest layer":     {H: 7, W: 7, C: 512, K: 2048, KH: 1, KW: 1, Stride: 1},
	"MobileNetV2's stem":        {H: 224, W: 224, C: 8, K: 32, KH: 3, KW: 3, Stride: 2, Top: 1, Left: 1},
	"MobileNetV2's expansion":   {H: 112, W: 112, C: 16, K: 96, KH: 1, KW: 1, Stride: 1},
	"MobileNetV2's projection":  {H: 56, W: 56, C: 144, K: 24, KH: 1, KW: 1, Stride: 1},
}

func TestRealLibraryPlansDeliveredNetworks(t *testing.T) {
	for _, m := range models {
		t.Run(m.name, func(t *testing.T) {
			h := m.handle(t)
			for _, p := range deliveredLayers {
				for _, p.Pass = range []Pass{Forward, Data, Weights} {
					p.N, p.BF16 = 64, m.capability >= 800
					if notes := checkPlan(t, h, p, Heuristic); p.BF16 && !slices.Contains(notes, noteTensorCore) {
						t.Errorf("%v: no tensor cores", p)
					}
				}
				p.Pass, p.N, p.BF16 = Forward, 512, false // as a trained model is scored
				checkPlan(t, h, p, Heuristic)
			}
		})
	}
}

// In fp32, Muon's products are the three passes of a 1x1 convolution of one pixel.
func TestRealLibraryPlansMuonsProducts(t *testing.T) {
	for _, m := range models {
		t.Run(m.name, func(t *testing.T) {
			h := m.handle(t)
			for _, bank := range []struct{ filters, weights int }{{48, 144}, {512, 4608}, {2048, 512}, {1024, 1024}} {
				side := min(bank.filters, bank.weights) // of the Gram matrix
				p := Problem{N: bank.filters, H: 1, W: 1, C: bank.weights, K: side, KH: 1, KW: 1, Stride: 1}
				for _, p.Pass = range []Pass{Forward, Data, Weights} {
					checkPlan(t, h, p, Heuristic)
				}
			}
		})
	}
}

// For these, mode A names only engines that cannot run them.
func TestWideKernelsKeepTensorCoresOnHopper(t *testing.T) {
	h := models[3].handle(t)
	for _, p := range []Problem{
		{Pass: Forward, N: 128, H: 14, W: 14, C: 216, K: 120, KH: 7, KW: 7, Stride: 1, Top: 3, Left: 3, BF16: true},
		{Pass: Weights, N: 128, H: 14, W: 14, C: 512, K: 256, KH: 11, KW: 11, Stride: 1, Top: 5, Left: 5, BF16: true},
	} {
		if !slices.Contains(checkPlan(t, h, p, Heuristic), noteTensorCore) {
			t.Errorf("%v: no tensor cores", p)
		}
	}
}

// The sizes are those that cuDNN 9.14 asked for on an H100, for a Winograd engine and for a plain change of layout.
func TestWinogradWithoutNotesIsKnownByItsWorkspace(t *testing.T) {
	p := Problem{Pass: Weights, N: 128, H: 16, W: 16, C: 128, K: 192, KH: 5, KW: 5, Stride: 1}
	if !p.hidesWinograd(171_769_872) || p.hidesWinograd(44_400_656) {
		t.Error("the two engines are not told apart")
	}
}

func TestRealLibraryChecksDescriptors(t *testing.T) {
	s := scope{lib: models[0].handle(t).lib}
	defer s.close()
	if s.pack(1<<20, 2<<20, 3<<20, 0); s.err != nil {
		t.Fatal(s.err)
	}
	s.operation(Problem{N: 0, H: 4, W: 4, C: 8, K: 8, KH: 3, KW: 3, Stride: 1})
	if s.err == nil || !strings.Contains(s.err.Error(), "BAD_PARAM") {
		t.Errorf("an empty batch gave %v", s.err)
	}
}

func BenchmarkPlans(b *testing.B) {
	h, r := models[3].handle(b), rand.New(rand.NewPCG(2, 2))
	for b.Loop() {
		p := drawProblem(r)
		p.N, p.C, p.BF16 = 128, max(p.C, 8), true
		plan, err := h.Plan(p, Heuristic)
		if err != nil {
			b.Fatal(err)
		}
		if err := plan.Close(); err != nil {
			b.Fatal(err)
		}
	}
}
