package mesh

import (
	"errors"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/netstack"
)

var errReplaced = errors.New("it has started a new control conversation")

// maxConversations leaves room for each peer's successor and a few strangers.
func maxConversations(peers int) int { return 2*peers + 16 }

// authorize doubles as the door bell. A partition ID is good for one use, so a
// dialler makes one up, and its asking is this node's cue to create it.
func (m *Mesh[M]) authorize(peer netstack.PeerInfo, partition string) error {
	if own := m.cfg.Endpoint.Authorize; own != nil {
		if err := own(peer, partition); err != nil {
			return err
		}
	}
	if !strings.HasPrefix(partition, conversationPrefix) {
		return nil
	}
	select {
	case m.knocks <- netstack.Source{Peer: peer.Name, Partition: partition}:
		return nil
	default:
		return errors.New("too many control conversations")
	}
}

func (m *Mesh[M]) acceptLoop() {
	var conversations errgroup.Group
	conversations.SetLimit(cap(m.knocks))
	for {
		select {
		case peer := <-m.knocks:
			conversations.Go(func() error {
				m.log.Debug("control conversation ended", "peer", peer.Peer, "cause", m.accept(peer))
				return nil
			})
		case <-m.leaving:
			_ = conversations.Wait() // none returns an error
			return
		}
	}
}

// accept speaks to a node that has dialled until it hangs up, and returns why it did.
func (m *Mesh[M]) accept(peer netstack.Source) error {
	c, err := openConversation(m.ctx, m.ep, peer)
	if err != nil {
		return err
	}
	var writer sync.WaitGroup
	done := make(chan struct{})
	defer func() {
		c.abort(errHungUp)
		close(done)
		writer.Wait()
	}()

	theirs, err := receive[hello](c)
	if err != nil {
		return err
	}
	// The outbox exists before the dialler has its answer, so whatever the
	// dialler says next can be replied to.
	box := newOutbox[M](c)
	if refusal := judge(theirs, m.self); refusal != nil {
		m.refuse(theirs.Rank, refusal)
	} else {
		m.update(errReplaced, func() { delete(m.outboxes, theirs.Instance) })
		m.update(nil, func() { m.outboxes[theirs.Instance] = box })
	}
	writer.Go(func() {
		if err := box.write(m.self, m.leaving, done); err != nil {
			c.abort(err)
		}
	})

	// The dialler says no more, so this waits for the conversation's end.
	_, err = receive[hello](c)
	m.update(reason(err), func() {
		if m.outboxes[theirs.Instance] == box {
			delete(m.outboxes, theirs.Instance)
		}
	})
	return err
}
