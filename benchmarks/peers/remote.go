package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/sluice/sluice/benchmarks/internal/faultproxy"
)

// proxyPort stands in a command for the port of the proxy.
const proxyPort = "PORT"

// measureThrough runs a client against a server of the same program, with a proxy between.
func measureThrough(ctx context.Context, argv []string, link faultproxy.Faults) (s sample, err error) {
	ctx, stop := context.WithTimeout(ctx, runTimeout)
	defer stop()
	proxy := &faultproxy.Proxy{Faults: link}
	server, err := startServer(ctx, argv[0], &proxy.Target)
	if err != nil {
		return s, err
	}
	defer func() {
		stop()
		_ = server.Wait() // it has been killed, if it had not left
	}()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return s, err
	}
	served := make(chan error)
	go func() { served <- proxy.Serve(ctx, listener) }()
	argv = slices.Clone(argv)
	for i := range argv {
		argv[i] = portWord.ReplaceAllString(argv[i], "${1}"+strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	s, err = measure(ctx, argv)
	s.PeakRSSBytes = 0 // it would be that of one end
	stop()
	return s, errors.Join(err, <-served)
}

var (
	portWord  = regexp.MustCompile(`(^|:)` + proxyPort + `$`)
	listening = regexp.MustCompile(`(?i)listening`)
)

// startServer returns once the server listens on addr, which it sets.
func startServer(ctx context.Context, program string, addr *string) (*exec.Cmd, error) {
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	*addr = probe.Addr().String()
	args := []string{"bench", "serve", "--listen", *addr}
	if filepath.Base(program) == "iperf3" {
		args = []string{"--server", "--forceflush", "--bind", "127.0.0.1", "--port", strconv.Itoa(probe.Addr().(*net.TCPAddr).Port)}
	}
	server := exec.CommandContext(ctx, program, args...)
	log, err := server.StdoutPipe()
	server.Stderr = server.Stdout
	if err = errors.Join(err, probe.Close()); err == nil {
		err = server.Start()
	}
	if err != nil {
		return nil, err
	}
	var last string
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if last = lines.Text(); listening.MatchString(last) {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return server, nil
		}
	}
	return nil, fmt.Errorf("the server did not start (%w): %s", server.Wait(), last)
}
