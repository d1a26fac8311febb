//go:build (darwin || freebsd || netbsd || openbsd || dragonfly) && !nognet

package link

// Here gnet does all the reading, and payloads are copied from its buffer.
const loopReadBytes = maxReadBytes

type drainer struct{}

func (*drainer) readOn(int, Handler) error { return nil }
