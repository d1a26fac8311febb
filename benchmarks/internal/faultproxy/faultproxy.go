// Package faultproxy is a TCP proxy on loopback that behaves like a bad or a
// long network.
package faultproxy

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

const pieceBytes = 256 << 10

// Faults says what goes wrong. Bytes count in both directions and over all
// connections, and zero turns a fault off.
type Faults struct {
	ResetEvery   int64 // reset the connection about every so many bytes
	FlipEvery    int64 // flip one bit about every so many bytes
	SwallowAfter int64 // after so many bytes, accept and read everything but pass nothing on
	RoundTrip    time.Duration

	// Caps in bytes per second, for each direction by itself.
	Rate       int64 // of each connection
	SharedRate int64 // of all connections together
}

// A Proxy forwards the connections of a listener.
type Proxy struct {
	Target string
	Faults
	Connections, Resets, Flips atomic.Int64 // so far

	shared [2]*rate.Limiter // by direction

	mu                          sync.Mutex // guards the rest
	random                      *rand.Rand
	passed, nextReset, nextFlip int64
}

// Serve forwards connections until ctx ends, and then closes listener.
func (p *Proxy) Serve(ctx context.Context, listener net.Listener) error {
	p.random = rand.New(rand.NewPCG(1, 2))
	p.nextReset, p.nextFlip = p.about(p.ResetEvery), p.about(p.FlipEvery)
	p.shared = [2]*rate.Limiter{newCap(p.SharedRate), newCap(p.SharedRate)}
	var connections sync.WaitGroup
	defer connections.Wait()
	serving, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(serving, func() { _ = listener.Close() })
	for {
		client, err := listener.Accept()
		if ctx.Err() != nil && err != nil {
			return nil
		} else if err != nil {
			return err
		}
		p.Connections.Add(1)
		connections.Go(func() { p.join(serving, client.(*net.TCPConn)) })
	}
}

// about varies a distance, so that faults do not keep hitting one place in a frame.
func (p *Proxy) about(distance int64) int64 { return distance/2 + p.random.Int64N(distance+1) }

func (p *Proxy) join(ctx context.Context, client *net.TCPConn) {
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.Target)
	if err != nil {
		return
	}
	server := conn.(*net.TCPConn)
	context.AfterFunc(ctx, func() { _ = server.Close() })
	reset := func() {
		// With no time to linger, a close sends RST.
		_, _ = client.SetLinger(0), server.SetLinger(0)
		cut()
	}
	var pumps sync.WaitGroup
	for direction, way := range [][2]*net.TCPConn{{client, server}, {server, client}} {
		line := newDelayLine(p.RoundTrip / 2)
		pumps.Go(func() {
			p.read(ctx, capped{ctx, way[0], [2]*rate.Limiter{newCap(p.Rate), p.shared[direction]}}, line, reset)
		})
		pumps.Go(func() {
			if line.drain(way[1]) != nil {
				reset()
			} else if !p.swallowing() {
				_ = way[1].CloseWrite() // fails only if the connection is over anyway
			}
		})
	}
	pumps.Wait()
}

func (p *Proxy) read(ctx context.Context, from io.Reader, line *delayLine, reset func()) {
	defer line.close()
	buffer := make([]byte, pieceBytes)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if p.swallowing() {
			continue
		}
		if !p.damage(buffer[:n]) {
			reset()
			return
		}
		if line.add(ctx, buffer[:n]) != nil {
			return
		}
	}
}

func (p *Proxy) swallowing() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.SwallowAfter > 0 && p.passed >= p.SwallowAfter
}

// damage may flip a bit of data, and reports whether the connection survives.
func (p *Proxy) damage(data []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	start := p.passed
	p.passed += int64(len(data))
	if p.FlipEvery > 0 && p.nextFlip < p.passed {
		data[p.nextFlip-start] ^= 1 << p.random.IntN(8)
		p.nextFlip = p.passed + p.about(p.FlipEvery)
		p.Flips.Add(1)
	}
	if p.ResetEvery > 0 && p.nextReset < p.passed {
		p.nextReset = p.passed + p.about(p.ResetEvery)
		p.Resets.Add(1)
		return false
	}
	return true
}
