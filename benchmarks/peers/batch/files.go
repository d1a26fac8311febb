package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"iter"
	"math"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strconv"
	"strings"

	"github.com/sluice/sluice/operators"
)

func writeFile(path string, fill func(w *bufio.Writer)) *os.File {
	file := must(os.Create(path))
	w := bufio.NewWriterSize(file, 64<<10)
	fill(w)
	must(0, w.Flush())
	return file
}

// writeInput syncs, so that the file is not written back in the middle of a measurement.
func writeInput(path string, fill func(w *bufio.Writer)) { must(0, writeFile(path, fill).Sync()) }

func writeOutput(fill func(w *bufio.Writer)) {
	must(0, os.Mkdir(*output, 0o755))
	must(0, writeFile(filepath.Join(*output, "part-00000"), fill).Close())
}

// lines lends those of the files that match a pattern.
func lines(pattern string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, path := range must(filepath.Glob(pattern)) {
			file := must(os.Open(path))
			scanner := bufio.NewScanner(file)
			scanner.Buffer(make([]byte, 64<<10), 1<<30)
			for scanner.Scan() {
				if !yield(scanner.Bytes()) {
					return
				}
			}
			must(0, scanner.Err())
			must(0, file.Close())
		}
	}
}

func partsOf(dir string) string { return filepath.Join(dir, "part-*") }

// checkEqual compares lines of a key, a tab and a number, in any order. It keeps
// only sums, so that this process's peak memory stays below its child's.
func checkEqual(wantDir, gotDir string) error {
	summary := func(dir string) (keys uint64, weighted float64) {
		for line := range lines(partsOf(dir)) {
			key, number, _ := strings.Cut(string(line), "\t")
			hash := hashOf([]byte(key))
			keys, weighted = keys+hash, weighted+float64(hash>>54+1)*must(strconv.ParseFloat(number, 64))
		}
		return keys, weighted
	}
	wantKeys, want := summary(wantDir)
	gotKeys, got := summary(gotDir)
	if gotKeys != wantKeys || math.Abs(got-want) > 1e-11*want {
		return fmt.Errorf("the output differs from the plain program's in %s", wantDir)
	}
	return nil
}

func runBuiltIn(definition operators.Definition, cfg operators.RunConfig) {
	flags, job := flag.NewFlagSet("", flag.ExitOnError), operators.NewJob(definition.Name)
	build := definition.Flags(flags)
	must(0, flags.Parse([]string{"--input", *input, "--output", *output}))
	must(0, build(job))
	runJob(job, cfg)
}

func runJob(job *operators.Job, cfg operators.RunConfig) {
	if *profile != "" {
		must(0, pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}
	must(operators.Run(context.Background(), job, cfg))
}
