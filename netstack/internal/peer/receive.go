package peer

import (
	"errors"

	"github.com/sluice/sluice/netstack/internal/channel"
	"github.com/sluice/sluice/netstack/internal/wire"
)

// Receive implements link.Handler. Nothing that it calls waits for a reader, a
// writer or memory, or runs a user's code, so one channel cannot hold up another.
func (s *session) Receive(p []byte) error {
	if err := s.ctx.Err(); err != nil || len(p) == 0 {
		return err
	}
	s.peer.mesh.bytesReceived.Add(int64(len(p)))
	s.peer.bytesReceived.Add(int64(len(p)))
	err := s.decoder.Feed(p, s)
	s.noteHeard()
	if errors.Is(err, wire.ErrProtocol) || errors.Is(err, errGoodbye) {
		s.peer.die(err)
	}
	return err
}

// Closed implements link.Handler.
func (s *session) Closed(err error) {
	s.stop(err)
	close(s.readDone)
}

// Control implements wire.Sink.
func (s *session) Control(h wire.Header, payload []byte) error {
	p := s.peer
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dead {
		return ErrClosed
	}
	p.spoke = true
	switch h.Type {
	case wire.TypePing:
		s.pongDue, s.pongOffset = true, h.Offset
		p.wake.Raise()
		return nil
	case wire.TypePong:
		s.onPong(h)
		return nil
	case wire.TypeGoodbye:
		return errGoodbye
	case wire.TypeOpen:
		return s.onOpen(h, payload)
	case wire.TypeCredit, wire.TypeClose:
		return s.fromReceiver(h, payload)
	case wire.TypeAccept, wire.TypeEnd, wire.TypeFail, wire.TypeYield, wire.TypeForget:
		return s.fromSender(h, payload)
	default:
		return wire.Violationf("a frame has the unknown type %d", h.Type)
	}
}

// BeginData implements wire.Sink.
func (s *session) BeginData(h wire.Header, size int) error {
	s.peer.mu.Lock()
	in, err := s.peer.findInbound(h)
	s.peer.mu.Unlock()
	if err != nil {
		return err
	}
	s.filling, s.from, s.to = in.inbox, h.Offset, h.Offset+int64(size)
	return in.inbox.Expect(h.Offset, size)
}

// Data implements wire.Sink.
func (s *session) Data(part []byte) {
	for len(part) > 0 {
		n := copy(s.filling.Space(s.from, s.to), part)
		if n == 0 {
			return // the reader has gone
		}
		s.from, part = s.from+int64(n), part[n:]
	}
}

// CommitData implements wire.Sink.
func (s *session) CommitData(h wire.Header) {
	s.filling.Commit(s.to, h, s.path)
	s.useful, s.filling = s.useful || s.to > h.Offset, nil
}

// outcome reads a Close or Fail frame. The caller holds p.mu.
func (p *Peer) outcome(h wire.Header, payload []byte) channel.Outcome {
	how := channel.Outcome{Code: wire.Code(h.Value), Text: wire.Reason(string(payload)), Addr: p.who.Addr, Name: p.who.Name}
	if how.Code > wire.CodeDenied || h.Type == wire.TypeFail && how.Clean() {
		how.Code = wire.CodeAborted
	}
	return how
}
