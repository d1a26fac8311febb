package netstack

import "github.com/sluice/sluice/netstack/internal/channel"

// Writable returns a channel that is closed when the next small write to a
// subpartition, or to AllChannels, will not wait for a reader. Small is up to
// 1,000 bytes, or five less than a smaller Config.SegmentSize. The write may
// still fail. If it has to wait, Writable flushes the subpartition.
func (p *ResultPartition) Writable(subpartition int) <-chan struct{} {
	targets, err := p.targets(subpartition)
	if err != nil || p.store != nil {
		return channel.Always
	}
	blocked := firstBlocked(targets)
	if blocked == channel.Always || len(targets) == 1 {
		return blocked
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.allWritable == nil {
		p.allWritable = make(chan struct{})
		go p.awaitAllWritable()
	}
	return p.allWritable
}

// firstBlocked returns what Writable would for the first of subs that has no room.
func firstBlocked(subs []ResultSubpartition) <-chan struct{} {
	for i := range subs {
		if writable := subs[i].outbox.Writable(); writable != channel.Always {
			return writable
		}
	}
	return channel.Always
}

// awaitAllWritable ends with the partition at the latest, when nothing waits any more.
func (p *ResultPartition) awaitAllWritable() {
	for {
		p.mu.Lock()
		blocked := firstBlocked(p.subs)
		if blocked == channel.Always {
			close(p.allWritable)
			p.allWritable = nil
			p.mu.Unlock()
			return
		}
		p.mu.Unlock()
		<-blocked
	}
}
