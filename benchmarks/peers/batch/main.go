// Command batch times one batch job from its start to its exit, checks its output,
// and prints one line of JSON. Inputs are made once, in the user's cache folder.
//
//	batch wordcount sluice|plain      [--size COPIES] [--text FILE]
//	batch pagerank  sluice|plain|dense [--size EDGES]
//	batch sort      sluice|gnu|spark  [--size MEGABYTES] [--ranks N]
//
// Sluice is the --binary, or else the same job in a copy of this program, which can take a --cpuprofile.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"
)

var (
	size    = pflag.Int("size", 0, "of the input: 10 copies, 1,000,000 edges or 1,000 megabytes by default")
	text    = pflag.String("text", "/usr/share/dictd/gcide.dict.dz", "for wordcount: the text, packed with gzip")
	binary  = pflag.String("binary", "", "the sluice to run")
	ranks   = pflag.Int("ranks", 1, "for sort with --binary: processes on loopback")
	profile = pflag.String("cpuprofile", "", "write a profile of Sluice's job to this file")
	cache   = pflag.String("cache", "", "folder for inputs and outputs, in place of the user's cache")
	// A copy of this program that is given these does the work.
	input  = pflag.String("input", "", "")
	output = pflag.String("output", "", "")
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// A workload makes its input, and says whether an output folder is right for it.
type workload struct {
	defaultSize int
	generate    func(path string)
	own         map[string]func() // the contenders that this program has
	check       func(input, output string) error
}

var workloads = map[string]workload{
	"wordcount": {10, writeCopies, map[string]func(){"sluice": sluiceWordCount, "plain": plainWordCount}, nil},
	"pagerank":  {1e6, writeEdges, map[string]func(){"sluice": sluicePageRank, "plain": plainPageRank, "dense": densePageRank}, nil},
	"sort":      {1000, writeRandomLines, map[string]func(){"sluice": sluiceSort}, checkSorted},
}

func main() {
	pflag.Parse()
	name, contender := pflag.Arg(0), pflag.Arg(1)
	w, ok := workloads[name]
	if !ok || w.own[contender] == nil && (name != "sort" || contender != "gnu" && contender != "spark") {
		log.Fatalf("unknown job and contender %q", pflag.Args())
	}
	if *input != "" {
		w.own[contender]()
		return
	}
	*size = cmp.Or(*size, w.defaultSize)
	if *cache == "" {
		*cache = filepath.Join(must(os.UserCacheDir()), "sluice-baselines", "batch")
	}
	must(0, os.MkdirAll(*cache, 0o755))
	in := filepath.Join(*cache, fmt.Sprint(name, "-", *size))
	if name == "wordcount" {
		in += "-" + filepath.Base(*text)
	}
	cached(in, w.generate)
	scratch := must(os.MkdirTemp(*cache, "run"))
	out := filepath.Join(scratch, "out")

	seconds, cpuSeconds, err := timed(commands(name, contender, in, out, scratch))
	if err == nil && w.check != nil {
		err = w.check(in, out)
	} else if err == nil {
		cached(in+".expected", func(dir string) { must(0, self(name, "plain", in, dir).Run()) })
		err = checkEqual(in+".expected", out)
	}
	must(0, cmp.Or(err, os.RemoveAll(scratch)))
	must(0, json.NewEncoder(os.Stdout).Encode(map[string]float64{"seconds": seconds, "cpu_seconds": cpuSeconds}))
}

// cached has create make path, unless an earlier run has made all of it.
func cached(path string, create func(path string)) {
	if _, err := os.Stat(path); err != nil {
		must(0, os.RemoveAll(path+".new"))
		create(path + ".new")
		must(0, os.Rename(path+".new", path))
	}
}

func self(name, contender, in, out string) *exec.Cmd {
	return exec.Command(must(os.Executable()), name, contender, "--input", in, "--output", out, "--cpuprofile", *profile)
}

func commands(name, contender, in, out, scratch string) []*exec.Cmd {
	switch {
	case contender == "gnu":
		must(0, os.Mkdir(out, 0o755))
		cmd := exec.Command("sort", "-S", "128M", "--parallel", "2", "-T", scratch, "-o", filepath.Join(out, "part-00000"), in)
		cmd.Env = append(os.Environ(), "LC_ALL=C")
		return []*exec.Cmd{cmd}
	case contender == "spark":
		return []*exec.Cmd{spark(in, out, scratch)}
	case contender != "sluice" || *binary == "" || name == "pagerank":
		return []*exec.Cmd{self(name, contender, in, out)}
	case name == "sort":
		return sortRanks(in, out, scratch)
	}
	return []*exec.Cmd{exec.Command(*binary, "run", name, "--input", in, "--output", out)}
}

// timed runs commands side by side.
func timed(cmds []*exec.Cmd) (seconds, cpuSeconds float64, err error) {
	start := time.Now()
	for _, cmd := range cmds {
		cmd.Stderr = os.Stderr
		must(0, cmd.Start())
	}
	for _, cmd := range cmds {
		err = cmp.Or(cmd.Wait(), err)
		cpuSeconds += (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	}
	return time.Since(start).Seconds(), cpuSeconds, err
}
