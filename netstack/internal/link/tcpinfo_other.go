//go:build !linux

package link

// TCPInfo is known only on Linux.
func (*Link) TCPInfo() TCPInfo { return TCPInfo{} }
