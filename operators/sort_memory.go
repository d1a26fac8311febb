package operators

import (
	"runtime"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	minDefaultSortMemory, maxDefaultSortMemory = 32 << 20, 512 << 20
	// machineShare divides a core's share of the memory. It leaves room for several
	// operators that sort, for the collector, and for other processes.
	machineShare = 16
)

// defaultSortMemory follows the container's limit, or else the machine's memory.
// A sorter takes up only as much of it as it fills.
var defaultSortMemory = sync.OnceValue(func() int64 {
	total, _ := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)() // 0 if it is not known
	return int64(min(max(total/machineShare/uint64(runtime.GOMAXPROCS(0)), minDefaultSortMemory), maxDefaultSortMemory))
})
