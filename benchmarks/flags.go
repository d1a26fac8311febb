package benchmarks

import (
	"errors"
	"fmt"
	"net"
	"strconv"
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
	if endpoint.Connections == 0 {
		return site, options.Usagef("--connections is 0: want at least 1")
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

func (f *flushFlag) String() string { return trial.FlushText(time.Duration(*f)) }

func (*flushFlag) Type() string { return "interval" }

// rateFlag is a number of bytes per second.
type rateFlag int64

func (f *rateFlag) Set(text string) error {
	text = strings.TrimSuffix(text, "/s")
	number, inBits := strings.CutSuffix(text, "bit")
	if !inBits {
		number, inBits = strings.CutSuffix(text, "bps")
	}
	var size options.Size
	// A bare M is bits to iperf3 and would be bytes here, and Mb is either.
	ambiguous := !inBits && strings.ContainsAny(text, "kKmMgGtT") && !strings.HasSuffix(text, "B")
	if size.Set(number) != nil || ambiguous {
		return errors.New("want bytes or bits per second with their unit, such as 100MB or 800Mbit")
	}
	if *f = rateFlag(size); inBits {
		*f = rateFlag(size/8 + min(1, size%8))
	}
	return nil
}

func (f *rateFlag) String() string { return strconv.FormatInt(int64(*f), 10) }

func (*rateFlag) Type() string { return "rate" }

// A sweepFlag may be given several times, for a run with each value.
type sweepFlag[T comparable] struct {
	values []T // the default, until given
	given  bool
	kind   string
	parse  func(string) (T, error)
}

func (f *sweepFlag[T]) Set(text string) error {
	value, err := f.parse(text)
	if err != nil {
		return err
	}
	if !f.given {
		f.values, f.given = nil, true
	}
	f.values = append(f.values, value)
	return nil
}

func (f *sweepFlag[T]) String() string { return strings.Trim(fmt.Sprint(f.values), "[]") }

func (f *sweepFlag[T]) Type() string { return f.kind }

func parseSize(text string) (size options.Size, err error) {
	err = size.Set(text)
	return size, err
}

func parseInt(text string) (int, error) {
	n, err := strconv.ParseInt(text, 0, 0)
	return int(n), err
}
