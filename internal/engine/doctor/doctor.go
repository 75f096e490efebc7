// Package doctor checks a machine: its processor, NVIDIA's driver, cuDNN and each GPU.
// Each device trains a tiny network for a step and is compared with the float64 reference.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/nasgpu/nasgpu/engine"
	"github.com/nasgpu/nasgpu/engine/devices"
	"github.com/nasgpu/nasgpu/internal/kernels/simd"
)

// A Status is the outcome of a check.
type Status string

// The statuses.
const (
	OK     Status = "ok"
	Absent Status = "absent" // there is no GPU to use, and none was asked for
	Failed Status = "failed"
)

// A Check is one finding.
type Check struct {
	Name   string `json:"name"` // cpu, driver, cudnn, cuda:0, or a device and precision such as "cuda:0 bf16"
	Status Status `json:"status"`
	Detail string `json:"detail"` // what was found, or the cause and the remedy
}

func outcome(name, detail string, err error) Check {
	if err != nil {
		return Check{name, Failed, err.Error()}
	}
	return Check{name, OK, detail}
}

// Run checks the processor and the GPUs that spec names, as package devices reads it.
// With the precision Auto it tries each device in fp32 and in its fastest precision.
func Run(ctx context.Context, spec string, o devices.Options) []Check {
	checks := slices.Insert(tryDevice(ctx, "cpu", o), 0, processor())
	cards, why, err := devices.Cards(spec)
	if len(cards) == 0 && why == "" && err == nil { // the CPU was asked for
		return checks
	}
	software := inspect(err == nil)
	checks = append(checks, software...)
	ready := !slices.ContainsFunc(software, func(c Check) bool { return c.Status != OK })
	if err != nil && ready {
		return append(checks, outcome(spec, "", err))
	}
	for _, card := range cards {
		name := fmt.Sprintf("cuda:%d", card)
		detail, err := describe(card)
		checks = append(checks, outcome(name, detail, err))
		if ready && err == nil {
			checks = append(checks, tryDevice(ctx, name, o)...)
		}
	}
	return checks
}

func processor() Check {
	best := simd.Best()
	kernels := best.ISA.String()
	if best.BF16 {
		kernels += " and bf16"
	}
	return Check{"cpu", OK,
		fmt.Sprintf("%s/%s, %d threads, kernels for %s", runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), kernels)}
}

// tryDevice probes one device in each precision that o allows.
func tryDevice(ctx context.Context, name string, o devices.Options) []Check {
	first, precision := tryPrecision(ctx, name, o)
	if precision != engine.BF16 || o.Precision == engine.BF16 {
		return []Check{first}
	}
	o.Precision = engine.FP32
	second, _ := tryPrecision(ctx, name, o)
	return []Check{first, second}
}

func tryPrecision(ctx context.Context, name string, o devices.Options) (Check, engine.Precision) {
	devs, _, err := devices.Open(name, o)
	if err != nil {
		return outcome(name, "", err), ""
	}
	precision := devs[0].Info().Precision
	worst, err := probe(ctx, devs[0])
	return outcome(fmt.Sprint(name, " ", precision),
		fmt.Sprintf("off the reference by %.1e, where %g is allowed", worst, tolerance(precision)),
		errors.Join(err, devs[0].Close())), precision
}
