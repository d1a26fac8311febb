package peer

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/netstack/internal/channel"
	"github.com/sluice/sluice/netstack/internal/wire"
)

// authorize lets out claim its subpartition if the host agrees. The host's
// function may be slow, so it runs apart from the link's reader. The caller
// holds p.mu.
func (p *Peer) authorize(out *outbound) {
	if out.reader = p.who; p.mesh.Authorize == nil {
		p.decide(out, nil)
		return
	}
	out.authorizing = true
	if p.unauthorized = append(p.unauthorized, out); len(p.unauthorized) == 1 {
		// Close does not wait for this goroutine: the host's function may never return.
		go p.askHost()
	}
}

// reauthorize asks again if a channel resumes under another name or certificate.
func (p *Peer) reauthorize(out *outbound) {
	if !out.authorizing && out.refusal == nil && !sameCredentials(out.reader, p.who) {
		p.authorize(out)
	}
}

func sameCredentials(a, b channel.Identity) bool {
	return a.Name == b.Name && a.Certificate.Equal(b.Certificate)
}

func (p *Peer) askHost() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.unauthorized) > 0 {
		out, who := p.unauthorized[0], p.who
		p.mu.Unlock()
		err := p.ask(who, out.key.Partition)
		p.mu.Lock()
		switch {
		case p.dead:
			p.unauthorized = nil
		case sameCredentials(who, p.who):
			p.unauthorized[0], p.unauthorized = nil, p.unauthorized[1:]
			out.reader = who
			p.decide(out, err)
		}
	}
}

// ask calls the host's function once no other lane of p's endpoint is in it.
func (p *Peer) ask(who channel.Identity, partition string) error {
	select {
	case p.asking <- struct{}{}:
		defer func() { <-p.asking }()
	case <-p.mesh.ctx.Done():
		return ErrClosed
	}
	if err := p.mesh.Authorize(who, partition); err != nil {
		return errors.New(err.Error()) // that method is the host's code too
	}
	return nil
}

// decide acts on the host's answer. The caller holds p.mu.
func (p *Peer) decide(out *outbound, denial error) {
	out.authorizing = false
	switch {
	case denial != nil:
		out.refusal = channel.Failure(wire.CodeDenied, fmt.Sprintf("partition %q: %v", out.key.Partition, denial))
		if out.claim != nil {
			out.claim.Close(channel.Failure(wire.CodeAborted, "its reader is no longer authorized: "+denial.Error()))
		}
	case out.claim == nil:
		out.claim = p.mesh.Registry.NewClaim(out.key, out.reader, p.instance, out)
		out.claim.Submit()
	}
	out.passOnClose()
	out.Notify()
}
