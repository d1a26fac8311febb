package link

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// TCPInfo asks the kernel. It is zero unless the Link runs over an open TCP socket.
func (l *Link) TCPInfo() (info TCPInfo) {
	tcp, ok := bare(l.conn).(*net.TCPConn)
	if !ok {
		return info
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if k, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
				info = TCPInfo{int64(k.Total_retrans), int64(k.Snd_cwnd) * int64(k.Snd_mss), time.Duration(k.Rtt) * time.Microsecond}
			}
		})
	}
	return info
}
