package peer

import (
	"github.com/sluice/sluice/memsegment"
	"github.com/sluice/sluice/netstack/internal/channel"
)

// A party is the senders of one group on one link. Parties take turns of equal
// bytes, and within a turn their senders take turns of one frame, so a wide
// group gets no more of the link than a narrow one.
type party struct {
	senders channel.Queue[*outbound]
	ticket  channel.Ticket[*party]

	// The Peer's lock guards these.
	group   *memsegment.Pool // nil for the senders that have no Outbox yet
	members int
	owed    int // the bytes by which its last turn was too long
}

// join moves out to the party of a group. The caller holds the Peer's lock.
func (out *outbound) join(group *memsegment.Pool) {
	p := out.peer
	next := p.parties[group]
	if next == nil {
		next = &party{group: group}
		next.ticket.Holder, p.parties[group] = next, next
	}
	next.members++
	out.leave()
	out.party.Store(next)
}

// leave undoes join. The party still serves out if that is in its queue.
func (out *outbound) leave() {
	if last := out.party.Load(); last != nil {
		if last.members--; last.members == 0 {
			delete(out.peer.parties, last.group)
		}
	}
}

// queue gives out a turn, and reports whether the writer may have to be woken for it.
func (out *outbound) queue() bool {
	party := out.party.Load()
	return party.senders.Push(&out.ticket) && out.peer.due.Push(&party.ticket)
}

// speak gives the party its turn. The caller holds the Peer's lock.
func (party *party) speak(s *session) {
	end := s.batch.Bytes() + frameBytes - party.owed
	for s.batch.Bytes() < end && s.batch.Frames() < batchFrames {
		out, ok := party.senders.Pop()
		if !ok {
			break
		}
		out.speak(s)
	}
	party.owed = max(0, s.batch.Bytes()-end)
	if _, more := party.senders.Front(); more {
		s.peer.due.Push(&party.ticket)
	}
}
