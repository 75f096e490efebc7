// Package memory says how much memory the process may take.
package memory

import (
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Limit returns the least of the machine's memory, its container's, GOMEMLIMIT, and what ulimit leaves.
func Limit() int64 {
	least := uint64(debug.SetMemoryLimit(-1))
	for _, limit := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := limit(); err == nil && bytes > 0 {
			least = min(least, bytes)
		}
	}
	var mapped, data, other uint64
	pages, _ := os.ReadFile("/proc/self/statm") // only Linux has it
	_, _ = fmt.Sscan(string(pages), &mapped, &other, &other, &other, &other, &data)
	for resource, used := range map[int]uint64{syscall.RLIMIT_AS: mapped, syscall.RLIMIT_DATA: data} {
		var limit syscall.Rlimit
		if syscall.Getrlimit(resource, &limit) == nil {
			least = min(least, limit.Cur-min(limit.Cur, used*uint64(os.Getpagesize())))
		}
	}
	return int64(min(least, math.MaxInt64))
}
