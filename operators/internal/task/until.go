package task

import "github.com/sluice/sluice/netstack"

// EndEarly is for the tasks of an iteration that may end before its last superstep.
//
// Those by which records enter it ask decide between two supersteps. They then end
// their channels, or send an EndOfSuperstep with no record before it. The others,
// whose decide is nil, wait for one or the other and pass it on. So no operator is
// set up for a superstep that does not take place.
func (t *Task) EndEarly(decide func() (bool, error)) {
	if decide == nil {
		decide = t.Input.awaitSuperstep
	}
	t.decide = decide
}

// goesOn reports whether the next superstep takes place.
func (t *Task) goesOn() (more bool) {
	if t.decide == nil || t.superstep == 0 {
		return true
	}
	t.links, t.inputLink, t.flushes = t.links[:0], nil, nil
	t.ops[0].attempt(func() (err error) {
		more, err = t.decide()
		for i := 0; i < len(t.Outputs) && more && err == nil; i++ {
			err = t.Outputs[i].send(Event{Kind: EndOfSuperstep}, false)
		}
		return err
	})
	return more && t.ctx.Err() == nil
}

func (in *Input) awaitSuperstep() (more bool, err error) {
	r := in.Encoded()
	r.records.OnEvent(func(record netstack.Record) error {
		more = more || record.Kind != netstack.KindEnd && len(record.Data) == 1 && Kind(record.Data[0]) == EndOfSuperstep
		return in.onEvent(record)
	})
	if _, err := r.Next(); ExceptEOF(err) != nil || !more {
		return false, ExceptEOF(err)
	}
	return true, in.nextSuperstep()
}
