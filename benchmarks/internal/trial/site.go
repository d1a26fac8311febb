package trial

import (
	"github.com/sluice/sluice/netstack"
)

// A Site says where the two sides of a trial run.
type Site struct {
	Config    netstack.Config
	Local     bool   // both on one endpoint, with no socket
	Endpoints int    // in this process: half send and half receive
	Server    string // the address of a server, which takes the receiving side
	Reverse   bool   // the server takes the sending side
	Bidir     bool   // the same workload also goes the other way
	Beside    int    // channels of a second workload that goes the same way, each in a group of its own
}

// A testbed is the endpoints of a trial that stays in this process.
type testbed struct {
	senders, receivers []*netstack.Endpoint
	sources            []netstack.Source // of the senders
	backSources        []netstack.Source // of the receivers
}

func (s Site) open() (*testbed, error) {
	bed := new(testbed)
	if s.Local {
		endpoint, err := netstack.New(s.Config)
		if err != nil {
			return nil, err
		}
		both := []*netstack.Endpoint{endpoint}
		return &testbed{both, both, []netstack.Source{{}}, []netstack.Source{{}}}, nil
	}
	for index := range s.Endpoints {
		endpoint, err := netstack.Listen("127.0.0.1:0", s.Config)
		if err != nil {
			bed.close()
			return nil, err
		}
		if index%2 == 1 {
			bed.receivers = append(bed.receivers, endpoint)
			bed.backSources = append(bed.backSources, netstack.Source{Addr: endpoint.Addr().String()})
			continue
		}
		bed.senders = append(bed.senders, endpoint)
		bed.sources = append(bed.sources, netstack.Source{Addr: endpoint.Addr().String()})
	}
	return bed, nil
}

func (b *testbed) close() {
	for _, endpoint := range append(b.receivers, b.senders...) {
		endpoint.Close()
	}
}
