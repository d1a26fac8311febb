//go:build !invariants

package memsegment

func poison([]byte) {}
