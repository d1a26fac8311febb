//go:build !nognet

package link

import (
	"encoding/binary"
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A parking lets a loop wait as a goroutine does, in Go's own poller.
//
// Left alone, gnet waits in epoll_wait. A thread in a system call keeps its
// share of GOMAXPROCS until the runtime notices, and meanwhile the readers that
// the loop has just woken cannot run. On two cores that halves the throughput
// and triples the latency. So the loop first waits here, on a second epoll set
// of the same sockets, and comes to epoll_wait only when that will not block.
type parking struct {
	set     *os.File // the epoll set, which is readable when any member is
	setFD   int
	poller  syscall.RawConn
	gateFD  int // an eventfd in the set, readable while parking is suspended
	isReady func(fd uintptr) bool
}

func newParking() (_ *parking, err error) {
	p := &parking{}
	if p.gateFD, err = unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK); err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	if p.setFD, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, errors.Join(os.NewSyscallError("epoll_create1", err), unix.Close(p.gateFD))
	}
	// NewFile hands only a non-blocking descriptor to Go's poller.
	nonblockErr := unix.SetNonblock(p.setFD, true)
	p.set = os.NewFile(uintptr(p.setFD), "epoll")
	p.poller, err = p.set.SyscallConn()
	if err = errors.Join(nonblockErr, err, p.add(p.gateFD)); err != nil {
		p.close()
		return nil, err
	}
	var events [1]unix.EpollEvent
	p.isReady = func(fd uintptr) bool {
		n, err := unix.EpollWait(int(fd), events[:], 0)
		return n > 0 || err != nil
	}
	return p, nil
}

func (p *parking) add(fd int) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.setFD, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN}))
}

// remove must come before fd is closed, since the writer's duplicate would keep it in the set.
func (p *parking) remove(fd int) { _ = unix.EpollCtl(p.setFD, unix.EPOLL_CTL_DEL, fd, nil) }

// wait returns when the loop has something to do. Returning early is harmless.
func (p *parking) wait() { _ = p.poller.Read(p.isReady) }

// suspend keeps the loop from parking while gnet has a task for it, which the
// set would not show. Neither call on the eventfd can fail.
func (p *parking) suspend() (resume func()) {
	count := binary.NativeEndian.AppendUint64(nil, 1)
	_, _ = unix.Write(p.gateFD, count)
	return func() { _, _ = unix.Read(p.gateFD, count) }
}

func (p *parking) close() { _, _ = p.set.Close(), unix.Close(p.gateFD) }
