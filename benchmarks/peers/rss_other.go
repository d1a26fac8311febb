//go:build !linux

package main

import "os"

// peakRSSBytes is measured on Linux only. The tables leave a zero blank.
func peakRSSBytes(*os.ProcessState) int64 { return 0 }
