package channel

import (
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/netstack/internal/wire"
)

const (
	// maxEnded is how many ended partitions are remembered.
	maxEnded = 8192
	// maxStopped is how many readers are remembered that stopped before their
	// partition was there.
	maxStopped = 1 << 16
)

// A Registry brings an endpoint's partitions and their readers together,
// whichever comes first.
type Registry struct {
	attachTimeout time.Duration

	mu      sync.Mutex
	open    map[string][]Outbox
	waiting map[string]map[int]*Claim
	stopped map[*Claim]*time.Timer // those of waiting whose reader has left
	ended   map[string]*Outcome
	order   []string // of ended, oldest first
}

// NewRegistry returns a Registry that remembers a stopped reader for attachTimeout.
func NewRegistry(attachTimeout time.Duration) *Registry {
	return &Registry{
		attachTimeout: attachTimeout,
		open:          map[string][]Outbox{},
		waiting:       map[string]map[int]*Claim{},
		stopped:       map[*Claim]*time.Timer{},
		ended:         map[string]*Outcome{},
	}
}

// Add registers a partition, unless its ID has been used.
func (r *Registry) Add(id string, outboxes []Outbox) bool {
	r.mu.Lock()
	if r.open[id] != nil || r.ended[id] != nil {
		r.mu.Unlock()
		return false
	}
	r.open[id] = outboxes
	claims := r.waiting[id]
	delete(r.waiting, id)
	for _, c := range claims {
		r.forgetStopped(c)
	}
	r.mu.Unlock()

	for _, c := range claims {
		c.bind(outboxes)
	}
	return true
}

// Retire removes a partition, and remembers how it ended for late readers.
func (r *Registry) Retire(id string, how *Outcome) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.open, id)
	r.ended[id], r.order = how, append(r.order, id)
	if len(r.order) > maxEnded {
		delete(r.ended, r.order[0])
		r.order = r.order[1:]
	}
}

// NewClaim returns a Claim that has not been submitted. peer names its reader.
func (r *Registry) NewClaim(key wire.Key, peer string, listener Listener) *Claim {
	return &Claim{registry: r, key: key, peer: peer, listener: listener}
}

// Submit binds the Claim now, or when its partition is added, or fails it.
func (c *Claim) Submit() {
	r, id := c.registry, c.key.Partition
	r.mu.Lock()
	outboxes, ended, taken := r.open[id], r.ended[id], r.waiting[id][c.key.Subpartition] != nil
	if outboxes == nil && ended == nil && !taken {
		if r.waiting[id] == nil {
			r.waiting[id] = map[int]*Claim{}
		}
		r.waiting[id][c.key.Subpartition] = c
	}
	r.mu.Unlock()

	switch {
	case outboxes != nil:
		c.bind(outboxes)
	case ended != nil && !ended.Clean():
		c.fail(ended)
	case ended != nil || taken:
		c.fail(duplicate(c.key))
	}
}

func outOfRange(key wire.Key, subpartitions int) *Outcome {
	return Failure(wire.CodeNotFound, fmt.Sprintf("subpartition %d is out of range: partition %q has %d", key.Subpartition, key.Partition, subpartitions))
}

// withdraw removes c if it is still waiting.
func (r *Registry) withdraw(c *Claim) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forgetStopped(c)
	if !r.isWaiting(c) {
		return
	}
	claims := r.waiting[c.key.Partition]
	if delete(claims, c.key.Subpartition); len(claims) == 0 {
		delete(r.waiting, c.key.Partition)
	}
}

// keepStopped leaves c waiting for a while, or its partition would wait in vain
// for a reader that has been and gone.
func (r *Registry) keepStopped(c *Claim) {
	r.mu.Lock()
	keep := r.isWaiting(c) && r.stopped != nil && len(r.stopped) < maxStopped
	if keep {
		r.stopped[c] = time.AfterFunc(r.attachTimeout, func() { r.withdraw(c) })
	}
	r.mu.Unlock()
	if !keep {
		r.withdraw(c)
	}
}

func (r *Registry) isWaiting(c *Claim) bool {
	return r.waiting[c.key.Partition][c.key.Subpartition] == c
}

func (r *Registry) forgetStopped(c *Claim) {
	if timer := r.stopped[c]; timer != nil {
		timer.Stop()
		delete(r.stopped, c)
	}
}

// Close stops the Registry's timers.
func (r *Registry) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, timer := range r.stopped {
		timer.Stop()
	}
	r.stopped = nil
}
