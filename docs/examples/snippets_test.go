package examples_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/sluice/sluice/netstack"
	"github.com/sluice/sluice/serializer"
)

// These are the snippets of embedding.md that need no program of their own.

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// pipe returns both ends of a local channel.
func pipe(ep *netstack.Endpoint) (*netstack.ResultPartition, *netstack.InputGate) {
	ctx := context.Background()
	return must(ep.NewResultPartition(ctx, netstack.PartitionConfig{ID: "pipe", Subpartitions: 1})),
		must(ep.NewInputGate(ctx, netstack.GateConfig{Sources: []netstack.Source{{Partition: "pipe"}}}))
}

func Example_ordinaryRecords() {
	type Order struct {
		At     time.Time
		Coupon *string
		Items  []string
		Attrs  map[string]int64
		From   netip.Addr
	}
	codec, err := serializer.For[Order]()

	data := must(must(codec, err).Append(nil, Order{Items: []string{"tea"}, From: netip.MustParseAddr("192.0.2.1")}))
	order := must(codec.Decode(data))
	fmt.Println(order.Items, order.From)
	// Output: [tea] 192.0.2.1
}

func poll(gate *netstack.InputGate, handle func(netstack.Record), mail <-chan func()) error {
	for {
		rec, err := gate.TryNext()
		switch {
		case err == nil:
			handle(rec)
		case errors.Is(err, netstack.ErrWouldBlock):
			select {
			case <-gate.Available():
			case task := <-mail:
				task()
			}
		default:
			return err // io.EOF at the end
		}
	}
}

func Example_withoutBlocking() {
	ep := must(netstack.New(netstack.Config{}))
	defer ep.Close()
	part, gate := pipe(ep)
	mail := make(chan func(), 1)
	mail <- func() {
		<-part.Writable(0)
		must(0, errors.Join(part.WriteRecord(0, []byte("written while the gate was empty")), part.Finish()))
	}
	fmt.Println(poll(gate, func(rec netstack.Record) { fmt.Printf("%s\n", rec.Data) }, mail))
	// Output:
	// written while the gate was empty
	// EOF
}

func Example_bytes() {
	ep := must(netstack.New(netstack.Config{}))
	defer ep.Close()
	part, gate := pipe(ep)
	send := func(file io.Reader) error {
		if _, err := io.Copy(part.Writer(0), file); err != nil {
			return err
		}
		return part.Finish()
	}
	go func() { must(0, send(strings.NewReader("a file\n"))) }()
	must(io.Copy(os.Stdout, gate.Reader(0)))
	// Output: a file
}

func Example_failures() {
	ep := must(netstack.New(netstack.Config{}))
	defer ep.Close()
	part, gate := pipe(ep)
	part.Abort(errors.New("out of disk"))
	rerun := func(partition string, cause error) {
		fmt.Println(partition, strings.Contains(cause.Error(), "out of disk"))
	}

	_, err := gate.Next()
	var failed *netstack.ChannelError
	if errors.As(err, &failed) {
		rerun(failed.Source.Partition, failed.Err)
	}
	// Output: pipe true
}
