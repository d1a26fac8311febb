package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/sluice/sluice/benchmarks/internal/faultproxy"
)

const runTimeout = 10 * time.Minute

// measureAll stores each case as it ends. One that fails keeps its old result,
// and does not stop the others.
func measureAll(ctx context.Context, s settings, tools toolbox, chosen []benchCase, stored results) (err error) {
	machine, err := describeMachine(ctx)
	if err != nil {
		return err
	}
	for _, c := range chosen {
		r := result{Date: time.Now().Format(time.DateOnly), Machine: machine, pace: *s.paces[c.section]}
		var failure error
		if r.Samples, failure = measureCase(ctx, tools, c, r.pace); failure == nil {
			stored[c.name] = r
			failure = stored.save(s.docs)
		}
		if failure != nil {
			log.Printf("%s FAILED: %v", c.name, failure)
			err = errors.Join(err, fmt.Errorf("%s: %w", c.name, failure))
		}
		if ctx.Err() != nil {
			break
		}
	}
	return err
}

func measureCase(ctx context.Context, tools toolbox, c benchCase, p pace) (map[string][]sample, error) {
	commands := make([][]string, len(c.entrants))
	for i, e := range c.entrants {
		var err error
		if commands[i], err = tools.expand(e.command, p.Duration); err != nil {
			return nil, err
		}
	}
	samples := map[string][]sample{}
	for round := range p.Rounds {
		for i, e := range c.entrants {
			run := measure
			if e.link != (faultproxy.Faults{}) {
				run = func(ctx context.Context, argv []string) (sample, error) { return measureThrough(ctx, argv, e.link) }
			}
			s, err := run(ctx, commands[i])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", e.command, err)
			}
			samples[e.label] = append(samples[e.label], s)
			if c.metric.of != nil {
				log.Printf("%s %d/%d  %-28s %s %s", c.name, round+1, p.Rounds, e.label, figure(c.metric.of(s)), c.metric.unit)
			}
		}
	}
	return samples, nil
}

// measure runs a command once. Sluice exits with 1 unless it verified its run.
func measure(ctx context.Context, argv []string) (s sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 10*time.Second
	out, err := output(cmd)
	if err != nil {
		return s, err
	}
	if s, err = parseSample(argv[0], bytes.TrimSpace(out)); err != nil {
		return s, fmt.Errorf("its output: %w", err)
	}
	s.PeakRSSBytes = float64(peakRSSBytes(cmd.ProcessState))
	return s, nil
}

func parseSample(program string, out []byte) (s sample, err error) {
	if filepath.Base(program) != "iperf3" {
		err = json.Unmarshal(out[bytes.LastIndexByte(out, '\n')+1:], &s)
		return s, err
	}
	var whole struct {
		Error string
		End   struct {
			Received struct {
				BitsPerSec float64 `json:"bits_per_second"`
			} `json:"sum_received"`
		}
	}
	if err = json.Unmarshal(out, &whole); whole.Error != "" {
		err = errors.New(whole.Error)
	}
	return sample{BytesPerSec: whole.End.Received.BitsPerSec / 8}, err
}

// output is cmd.Output with the command's complaint in the error.
func output(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(exit.Stderr))
	}
	return out, err
}

func describeMachine(ctx context.Context) (string, error) {
	processors, cpuErr := cpu.InfoWithContext(ctx)
	memory, memErr := mem.VirtualMemoryWithContext(ctx)
	kernel, hostErr := host.KernelVersionWithContext(ctx)
	if err := errors.Join(cpuErr, memErr, hostErr); err != nil {
		return "", err
	}
	model := runtime.GOARCH
	if len(processors) > 0 {
		model = processors[0].ModelName
	}
	return fmt.Sprintf("%s, %d logical cores, %s of memory, %s %s, %s",
		model, runtime.NumCPU(), humanize.IBytes(memory.Total), runtime.GOOS, kernel, runtime.Version()), nil
}
