package main

import (
	"os"
	"syscall"
)

// peakRSSBytes is never below this process's own peak, which a child inherits.
func peakRSSBytes(state *os.ProcessState) int64 {
	return int64(state.SysUsage().(*syscall.Rusage).Maxrss) << 10 //nolint:unconvert // int32 on 32-bit systems
}
