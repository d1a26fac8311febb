// Counts times a running word count from outside: from a line going into its
// socket to that line's count coming out on its standard output.
//
//	counts [--warmup 10s] [--duration 5s] PROGRAM ARGUMENT...
//
// The program is given the socket's address as its last argument.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"time"
)

const gap, patience = 5 * time.Millisecond, 3 * time.Minute

// Each line is one word, which is the nanoseconds since the start at which it was sent.
var counted = regexp.MustCompile(`^w(\d+)\t1$`)

func main() {
	warmup := flag.Duration("warmup", 10*time.Second, "how long to run after the first count, before measuring")
	duration := flag.Duration("duration", 5*time.Second, "how long to measure")
	if flag.Parse(); flag.NArg() == 0 || *duration < gap {
		log.Fatal("usage: counts [--warmup 10s] [--duration 5s] PROGRAM ARGUMENT...")
	}
	ages, err := measure(flag.Args(), *warmup, *duration)
	if err != nil {
		log.Fatal(err)
	}
	slices.Sort(ages)
	fmt.Printf("{\"p50_us\":%d,\"p99_us\":%d}\n", ages[len(ages)/2].Microseconds(), ages[len(ages)*99/100].Microseconds())
}

func measure(argv []string, warmup, duration time.Duration) (ages []time.Duration, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience+warmup+duration)
	defer cancel()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	cmd := exec.CommandContext(ctx, argv[0], append(argv[1:], listener.Addr().String())...)
	stdout, err := cmd.StdoutPipe()
	if err = errors.Join(err, cmd.Start()); err != nil {
		return nil, err
	}
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	start := time.Now()
	go send(ctx, listener, start)
	var from time.Duration
	// Counts need not come in order, so the window is by the time of sending.
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		now, match := time.Since(start), counted.FindStringSubmatch(lines.Text())
		if match == nil {
			continue
		}
		if from == 0 {
			from = now + warmup
		}
		nanos, _ := strconv.ParseInt(match[1], 10, 64)
		if sent := time.Duration(nanos); sent >= from && sent < from+duration {
			ages = append(ages, now-sent)
		} else if sent > from+duration+min(duration, 2*time.Second) && len(ages) > 0 {
			return ages, nil
		}
	}
	return nil, fmt.Errorf("%s ended, or was stopped, after %d timed counts", argv[0], len(ages))
}

func send(ctx context.Context, listener net.Listener, start time.Time) {
	conn, err := listener.Accept()
	if err != nil {
		return
	}
	defer conn.Close()
	for ; err == nil && ctx.Err() == nil; time.Sleep(gap) {
		_, err = fmt.Fprintf(conn, "w%d\n", time.Since(start).Nanoseconds())
	}
}
