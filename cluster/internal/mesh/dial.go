package mesh

import (
	"crypto/rand"
	"errors"
	"io"
	"time"

	"github.com/sluice/sluice/netstack"
)

var errLeft = errors.New("it has shut down")

func (m *Mesh[M]) dialLoop(rank int, addr string) {
	for {
		err := m.dial(rank, addr)
		if errors.Is(err, netstack.ErrMismatch) {
			m.refuse(rank, refusef("%v", err))
		}
		m.update(err, func() {
			member := &m.members[rank]
			member.Instance = ""
			if member.Err == nil {
				member.Err = err
			}
		})
		select {
		case <-m.ctx.Done():
			return
		case <-time.After(retryInterval):
		}
	}
}

// dial listens to the node at addr until the conversation ends, and returns why it did.
func (m *Mesh[M]) dial(rank int, addr string) (err error) {
	c, err := openConversation(m.ctx, m.ep, netstack.Source{Addr: addr, Partition: conversationPrefix + rand.Text()})
	if err != nil {
		return err
	}
	defer func() { c.abort(errLeft) }()

	ours := m.self
	ours.Dialled = rank
	if err := send(c, ours); err != nil {
		return err
	}
	theirs, err := receive[hello](c)
	if err != nil {
		return err
	}
	if refusal := judge(ours, theirs); refusal != nil {
		m.refuse(rank, refusal)
		return refusal
	}
	m.update(nil, func() { m.members[rank].Instance, m.members[rank].Cores = theirs.Instance, theirs.Cores })
	for {
		message, err := receive[M](c)
		if errors.Is(err, io.EOF) {
			return errLeft
		} else if err != nil {
			return err
		}
		m.cfg.Receive(rank, message)
	}
}
