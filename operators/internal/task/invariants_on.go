//go:build invariants

package task

import "sync/atomic"

const checkInvariants = true

// exclusive notices a second goroutine in a link.
type exclusive struct{ entered atomic.Bool }

func (e *exclusive) enter() bool { return !e.entered.Swap(true) }
func (e *exclusive) leave()      { e.entered.Store(false) }
