package netstack

import (
	"io/fs"
	"net"
	"os"
	"time"

	"github.com/sluice/sluice/netstack/internal/peer"
)

// listen is net.Listen, but replaces the socket file of a process that has died.
func listen(addr string) (net.Listener, error) {
	network, address := peer.SplitAddr(addr)
	l, err := net.Listen(network, address)
	if err != nil && network == "unix" && abandoned(address) && os.Remove(address) == nil {
		return net.Listen(network, address)
	}
	return l, err
}

// abandoned reports whether path is a socket that no one listens on.
func abandoned(path string) bool {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return false
	}
	conn, err := net.DialTimeout("unix", path, time.Second)
	if err == nil {
		_ = conn.Close()
	}
	return peer.IsRefusal(err)
}
