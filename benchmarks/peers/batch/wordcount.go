package main

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/sluice/sluice/operators"
	"github.com/sluice/sluice/operators/jobs"
)

func writeCopies(path string) {
	writeInput(path, func(w *bufio.Writer) {
		for range *size {
			must(io.Copy(w, must(gzip.NewReader(must(os.Open(*text))))))
		}
	})
}

func sluiceWordCount() { runBuiltIn(jobs.WordCount(), operators.RunConfig{}) }

// plainWordCount is one thread with a map.
func plainWordCount() {
	counts := map[string]int{}
	for line := range lines(*input) {
		for word := range strings.FieldsSeq(string(line)) {
			counts[word]++
		}
	}
	writeOutput(func(w *bufio.Writer) {
		for word, count := range counts {
			fmt.Fprintf(w, "%s\t%d\n", word, count)
		}
	})
}
