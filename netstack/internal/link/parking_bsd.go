//go:build (darwin || freebsd || netbsd || openbsd || dragonfly) && !nognet

package link

// A parking does nothing here: the loop waits in gnet's own system call.
// parking_linux.go says what that costs on a machine with few cores.
type parking struct{}

func newParking() (*parking, error)       { return &parking{}, nil }
func (*parking) add(int) error            { return nil }
func (*parking) remove(int)               {}
func (*parking) wait()                    {}
func (*parking) suspend() (resume func()) { return func() {} }
func (*parking) close()                   {}
