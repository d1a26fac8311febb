package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
)

// confine limits what submitted jobs can reach. The caller closes the Root.
func confine(cfg *NodeConfig) (err error) {
	allowed := slices.Clone(cfg.AllowDial)
	for _, pattern := range allowed {
		if _, _, err := net.SplitHostPort(pattern); err != nil {
			return invalidf("cannot allow dialling %q: want host:port, where either may be *", pattern)
		}
	}
	env := &cfg.Environment
	env.Stdin = noStdin{}
	env.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if !strings.HasPrefix(network, "tcp") || !slices.ContainsFunc(allowed, func(p string) bool { return covers(p, address) }) {
			return nil, fmt.Errorf("this node does not let jobs connect to %s (see --allow-dial)", address)
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	if env.Root, err = os.OpenRoot(cmp.Or(cfg.DataDir, ".")); err != nil {
		return fmt.Errorf("data folder: %w", err)
	}
	return nil
}

// covers compares names, not what they resolve to, so that a job cannot reach
// an address by way of a name that its submitter controls.
func covers(pattern, address string) bool {
	wantHost, wantPort, _ := net.SplitHostPort(pattern)
	host, port, err := net.SplitHostPort(address)
	return err == nil && (wantHost == "*" || strings.EqualFold(wantHost, host)) && (wantPort == "*" || wantPort == port)
}

type noStdin struct{}

func (noStdin) Read([]byte) (int, error) {
	return 0, errors.New("a submitted job has no standard input")
}
