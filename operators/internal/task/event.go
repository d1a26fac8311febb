package task

import "fmt"

// A Kind says what an Event means. It is the event's first byte on an exchange.
type Kind byte

// The kinds of Event.
const (
	// EndOfSuperstep follows a superstep's records, unless it is the last.
	EndOfSuperstep Kind = iota
	// EndOfInput follows the last record. On an exchange it is the channel's end.
	EndOfInput
)

// An Event travels in order with the records: down a chain, and across exchanges.
type Event struct{ Kind Kind }

func (e Event) encode() []byte { return []byte{byte(e.Kind)} }

func decodeEvent(data []byte) (Event, error) {
	if len(data) != 1 || Kind(data[0]) != EndOfSuperstep {
		return Event{}, fmt.Errorf("an exchange carried the unknown event %.16x", data)
	}
	return Event{Kind(data[0])}, nil
}

// propagate is the one way by which an event goes down the chain. Each operator
// has it after those before it, which may collect records in answer to it.
func (t *Task) propagate(event Event) {
	for _, op := range t.ops {
		op.stopMail() // both kinds end the operator's stage
		if handle := op.stage.OnEvent; handle != nil {
			op.attempt(func() error { return handle(event) })
		}
	}
	for _, out := range t.Outputs {
		out.From.attempt(func() error { return out.send(event) })
	}
}
