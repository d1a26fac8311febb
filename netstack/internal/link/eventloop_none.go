//go:build !(linux || darwin || freebsd || netbsd || openbsd || dragonfly) || nognet

package link

import "net"

// An EventLoop reads each connection on a goroutine in a build without gnet.
type EventLoop struct{}

// Attach is [OverConn].
func (*EventLoop) Attach(conn net.Conn, h Handler) (*Link, error) { return OverConn(conn, h), nil }

// Close does nothing.
func (*EventLoop) Close() {}
