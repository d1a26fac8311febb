package benchmarks

import (
	"errors"
	"net"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/benchmarks/internal/trial"
	"github.com/sluice/sluice/cluster/cli/options"
	"github.com/sluice/sluice/netstack"
)

const defaultPort = "7200"

// siteFlags say where the two sides of a run are.
type siteFlags struct {
	endpoint options.Endpoint
	server   string
}

func (f *siteFlags) register(flags *pflag.FlagSet) {
	f.endpoint.Register(flags)
	flags.Lookup("link").Usage = "`kind` of link: eventloop, conn, or local (one endpoint and no socket)"
	flags.StringVar(&f.server, "server", "", "`host[:port]` of a bench serve to run against (default: both sides in this process)")
}

func (f *siteFlags) site() (site trial.Site, err error) {
	endpoint := f.endpoint
	switch endpoint.Link {
	case "local":
		site.Local, endpoint.Link = true, "conn"
	case "eventloop", "conn":
	default:
		return site, options.Usagef("--link is %q: want eventloop, conn or local", endpoint.Link)
	}
	if f.server != "" {
		if site.Local {
			return site, options.Usagef("--link local has no socket, so it cannot reach a --server")
		}
		site.Server = withPort(f.server)
	}
	site.Endpoints = 2
	site.Config, err = endpoint.Config()
	return site, err
}

// withPort adds the default port to an address that is only a host.
func withPort(addr string) string {
	if _, _, err := net.SplitHostPort(addr); err == nil || strings.HasPrefix(addr, "unix:") {
		return addr
	}
	return net.JoinHostPort(strings.Trim(addr, "[]"), defaultPort)
}

// flushFlag is a partition's flush interval.
type flushFlag time.Duration

const flushUsage = "flush `interval`, or always (after every record) or never (only full buffers)"

func (f *flushFlag) Set(text string) error {
	interval, err := time.ParseDuration(text)
	switch {
	case text == "never":
		interval = netstack.FlushNever
	case text == "always" || err == nil && interval == 0:
		interval = netstack.FlushAlways
	case err != nil || interval < 0:
		return errors.New("want a time such as 10ms, always or never")
	}
	*f = flushFlag(interval)
	return nil
}

func (f *flushFlag) String() string {
	switch time.Duration(*f) {
	case netstack.FlushAlways:
		return "always"
	case netstack.FlushNever:
		return "never"
	}
	return time.Duration(*f).String()
}

func (*flushFlag) Type() string { return "interval" }
