package peer

import (
	"bytes"
	"errors"

	"github.com/sluice/sluice/netstack/internal/wire"
)

var errStale = errors.New("the handshake was overtaken by another")

// pair settles whether both sides still hold the same channels, and whether the
// connection becomes their link. The lower instance ID decides, whoever
// dialled. A generation of 0 means that the present link stays.
func (h *handshake) pair() (p *Peer, generation uint64, err error) {
	switch bytes.Compare(h.mesh.instance[:], h.instance[:]) {
	case 0:
		return nil, 0, errSelf
	case -1:
		return h.lead()
	}
	return h.follow()
}

func (h *handshake) lead() (*Peer, uint64, error) {
	offer, err := h.readPairing(wire.TypeOffer)
	if err != nil {
		return nil, 0, err
	}
	p, err := h.mesh.peerFor(h.peerKey, h.who)
	if err == nil && p.forgottenBy(offer.Token) {
		p.die(errForgotten)
		p, err = h.mesh.peerFor(h.peerKey, h.who)
	}
	if err != nil {
		return nil, 0, err
	}
	verdict := p.judge(offer)
	if err := h.send("", wire.TypeVerdict, verdict.Encode()); err != nil {
		return nil, 0, err
	}
	if verdict.PeerToken == 0 {
		return nil, 0, errStale
	}
	return p, verdict.Generation, nil
}

func (h *handshake) follow() (*Peer, uint64, error) {
	p, err := h.mesh.peerFor(h.peerKey, h.who)
	if err != nil {
		return nil, 0, err
	}
	if err := h.send("", wire.TypeOffer, p.offer().Encode()); err != nil {
		return nil, 0, err
	}
	verdict, err := h.readPairing(wire.TypeVerdict)
	if err != nil {
		return nil, 0, err
	}
	if p.forgottenBy(verdict.Token) {
		p.die(errForgotten)
		return nil, 0, errForgotten
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if verdict.PeerToken != p.token || !p.bind(verdict.Token) {
		return nil, 0, errStale
	}
	return p, verdict.Generation, nil
}

func (h *handshake) readPairing(t wire.Type) (wire.Pairing, error) {
	payload, err := h.expect(t)
	if err != nil {
		return wire.Pairing{}, err
	}
	return wire.ParsePairing(payload)
}

// forgottenBy reports whether the other side has started afresh since it paired with p.
func (p *Peer) forgottenBy(token uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.peerToken != 0 && token > p.peerToken
}

// bind pairs p with token for good, or reports that it is paired with another.
// The caller holds p.mu.
func (p *Peer) bind(token uint64) bool {
	if p.peerToken == 0 {
		p.peerToken = token
	}
	return p.peerToken == token
}

func (p *Peer) offer() wire.Pairing {
	p.mu.Lock()
	defer p.mu.Unlock()
	offer := wire.Pairing{Token: p.token, PeerToken: p.peerToken}
	if p.healthyLocked() {
		offer.Generation = p.generation
	}
	return offer
}

func (p *Peer) judge(offer wire.Pairing) wire.Pairing {
	p.mu.Lock()
	defer p.mu.Unlock()
	verdict := wire.Pairing{Token: p.token}
	if offer.PeerToken != 0 && offer.PeerToken != p.token || !p.bind(offer.Token) {
		return verdict
	}
	verdict.PeerToken = offer.Token
	// An offer that knows no token yet has crossed the verdict on the first link.
	if !p.healthyLocked() || offer.Generation != p.generation && offer.PeerToken != 0 {
		verdict.Generation = p.mesh.serial.Add(1)
	}
	return verdict
}
