//go:build !invariants

package task

const checkInvariants = false

type exclusive struct{}

func (*exclusive) enter() bool { return true }
func (*exclusive) leave()      {}
