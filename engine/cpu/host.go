package cpu

import (
	"math"
	"os"
	"regexp"
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// usableMemory returns four fifths of the machine's memory, or of its container's if that is less.
// The rest is left for the images and for other programs.
func usableMemory() int64 {
	least := uint64(math.MaxInt)
	for _, limit := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := limit(); err == nil {
			least = min(least, bytes)
		}
	}
	return int64(least / 5 * 4)
}

func processorName() string {
	text, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if name := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(text); name != nil {
		return string(name[1])
	}
	return runtime.GOARCH
}
