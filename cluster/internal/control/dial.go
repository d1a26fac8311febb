package control

import (
	"crypto/rand"
	"errors"
	"io"
	"time"

	"github.com/sluice/sluice/netstack"
)

var (
	errLeft   = errors.New("it has shut down")
	errHungUp = errors.New("it has ended the control conversation")
)

func (p *Plane[M]) dialLoop(rank int, addr string) {
	for {
		err := reason(p.dial(rank, addr))
		p.update(err, func() {
			// The peer does not count as met: it learns of this only by dialling too.
			if errors.Is(err, netstack.ErrMismatch) {
				p.refusal = refusef("cannot join rank %d (%s): %v", rank, addr, err)
			}
			member := &p.members[rank]
			member.Instance = ""
			if member.Err == nil || errors.Is(err, netstack.ErrMismatch) {
				member.Err = err
			}
		})
		select {
		case <-p.ctx.Done():
			return
		case <-time.After(retryInterval):
		}
	}
}

// reason strips the names of control partitions and links from err. They mean
// nothing to a user, who is told the rank and address instead.
func reason(err error) error {
	if peer, ok := errors.AsType[*netstack.PeerError](err); ok {
		return peer.Err
	}
	if remote, ok := errors.AsType[*netstack.RemoteError](err); ok {
		return errors.New(remote.Message)
	}
	return err
}

// dial listens to the node at addr until the conversation ends, and returns why it did.
func (p *Plane[M]) dial(rank int, addr string) error {
	c, err := openConversation(p.ctx, p.ep, netstack.Source{Addr: addr, Partition: conversationPrefix + rand.Text()})
	if err != nil {
		return err
	}
	defer c.abort(errHungUp)

	ours := p.self
	ours.Dialled = rank
	if err := send(c, ours); err != nil {
		return err
	}
	theirs, err := receive[hello](c)
	// A node that dials its own address reads its own hello, over a local channel.
	if err != nil || theirs.Instance == ours.Instance {
		return err
	}
	if refusal := judge(ours, theirs); refusal != nil {
		p.refuse(rank, refusal)
		return refusal
	}
	p.update(nil, func() { p.members[rank].Instance, p.members[rank].Cores = theirs.Instance, theirs.Cores })
	for {
		message, err := receive[M](c)
		if errors.Is(err, io.EOF) {
			return errLeft
		} else if err != nil {
			return err
		}
		p.cfg.Receive(rank, message)
	}
}
