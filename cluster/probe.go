package cluster

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
	"syscall"
	"time"
)

// probeAfter is how long a node may be silent before its port is tried.
const probeAfter = 2 * pulseInterval

// probeSilent gives up the nodes that are silent and whose port refuses connections,
// until ctx ends. That is how a dead process on a live machine shows. A job with
// checkpoints loses little if that is wrong, so only it does not wait for the peer timeout.
func (n *Node) probeSilent(ctx context.Context) {
	dial := n.cfg.Endpoint.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	for tick := time.Tick(pulseInterval / 2); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		for _, peer := range n.Nodes() {
			if !peer.Up || peer.Self || peer.AgeSeconds < probeAfter.Seconds() {
				continue
			}
			network, address := "tcp", peer.Addr
			if path, ok := strings.CutPrefix(address, "unix:"); ok {
				network, address = "unix", path
			}
			attempt, cancel := context.WithTimeout(ctx, pulseInterval)
			conn, err := dial(attempt, network, address)
			if cancel(); err == nil {
				_ = conn.Close()
			} else if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
				n.control.Endpoint().DropPeer(peer.Addr, fmt.Errorf("it is silent, and refuses connections: %w", err))
			}
		}
	}
}
