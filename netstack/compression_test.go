package netstack_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/netstack/internal/testnet"
)

var compressions = []netstack.Compression{netstack.CompressionS2, netstack.CompressionZstd}

func TestBroadcastWithCompression(t *testing.T) {
	const records, recordBytes = 100, 2000
	record := func(i int) []byte { return bytes.Repeat(payload(0, i, 20), recordBytes/20) }
	on(t, links, func(r *rig) {
		for _, compression := range compressions {
			rt, proxy := r.proxiedRoute(netstack.Config{})
			proxy.Inject(testnet.ToClient, testnet.Fault{AfterBytes: 2000})
			part := rt.from.partition(r.ctx, netstack.PartitionConfig{ID: "p", Subpartitions: 3, Compression: compression})
			tasks := []func() error{func() (err error) {
				for i := range records {
					err = cmp.Or(err, part.WriteRecord(netstack.AllChannels, record(i)))
				}
				return cmp.Or(err, part.Finish(), part.Wait())
			}}
			for sub, reader := range []route{rt, between(rt.from, r.dialOnly(netstack.Config{SegmentSize: 512})), between(rt.from, rt.from)} {
				gate := reader.gate("p", sub)
				tasks = append(tasks, func() error {
					for i := 0; ; i++ {
						rec, err := gate.Next()
						if err == io.EOF && i == records { //nolint:errorlint // the end is never wrapped
							return nil
						}
						if err != nil || !bytes.Equal(rec.Data, record(i)) {
							return fmt.Errorf("reader %d, record %d: %w", sub, i, cmp.Or(err, errWrongRecord))
						}
					}
				})
			}
			r.all(tasks...)
			require.Less(r, proxy.Counts().Bytes[testnet.ToClient], records*recordBytes/4)
		}
	})
}

func TestWhatDoesNotShrinkGoesAsItIs(t *testing.T) {
	on(t, links, func(r *rig) {
		for _, compression := range compressions {
			rt := r.route(netstack.Config{})
			x := rt.openWith(netstack.PartitionConfig{ID: "p", Compression: compression})
			x.recordBytes = 1 << 20
			x.mustTransfer(1)
			require.InEpsilon(r, x.recordBytes, rt.to.Stats().BytesReceived, 0.02)
		}
	})
}
