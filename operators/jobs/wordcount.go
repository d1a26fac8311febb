package jobs

import (
	"encoding/binary"
	"errors"
	"flag"
	"math/bits"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/operators"
)

// WordCount counts the words of files, standard input, a socket or Kafka, and writes
// lines of the form word<TAB>count.
func WordCount() operators.Definition {
	return operators.Definition{
		Name:    "wordcount",
		Summary: "Count the words of files, standard input or a socket",
		Example: "--input book.txt --output counts",
		Flags: func(flags *flag.FlagSet) func(*operators.Job) error {
			inputs := inputFlag(flags)
			socket := flags.String("socket", "", "read from a TCP server at this `host:port`; implies --updates")
			updates := flags.Bool("updates", false, "write a word's count each time it changes, not only the final one")
			output := outputFlag(flags)
			rolling := flags.Bool("rolling", false, "add files to --output while the job runs: at each checkpoint, or else every 10 seconds")
			topics := addKafkaFlags(flags)
			return func(job *operators.Job) error {
				if err := topics.check(*output); err != nil {
					return err
				}
				if topics.reads() && (len(*inputs) > 0 || *socket != "") {
					return errors.New("--topic cannot be used with --input or --socket")
				} else if !topics.reads() && (len(*inputs) == 0) == (*socket == "") {
					return errors.New("wordcount needs either --input or --socket, or else --kafka and --topic")
				}
				if *rolling && *output == "" {
					return errors.New("--rolling needs --output")
				}
				var lines operators.Stream[string]
				if topics.reads() {
					lines = topics.lines(job)
				} else {
					lines = readLines(job, *inputs, *socket)
				}
				ones := operators.FlatMap(lines, Words)
				words := operators.KeyBy(ones, func(c Count) string { return c.Word })
				sum := operators.FinalSum[string, Count, int64]
				if *updates || *socket != "" || topics.reads() && !topics.source.UntilEnd {
					sum = operators.Sum
				}
				if counts := sum(words, func(c Count) int64 { return c.N }); *rolling {
					operators.WriteRolling(counts, *output)
				} else if topics.output != "" {
					topics.write(counts)
				} else {
					write(counts, *output)
				}
				return nil
			}
		},
	}
}

func readLines(job *operators.Job, inputs []string, socket string) operators.Stream[string] {
	files := slices.DeleteFunc(slices.Clone(inputs), func(path string) bool { return path == "-" })
	switch {
	case socket != "":
		return operators.SocketLines(job, socket)
	case len(files) == 0:
		return operators.StdinLines(job)
	case len(files) < len(inputs):
		return operators.TextLines(job, files...).Union(operators.StdinLines(job))
	}
	return operators.TextLines(job, files...)
}

// Count is a word and how often it occurs.
type Count struct {
	Word string
	N    int64
}

// Words collects a Count of 1 for each run of characters in line that are not
// Unicode white space. Bytes that are not valid UTF-8 belong to words.
func Words(line string, out operators.Collector[Count]) error {
	start := 0
	for i := 0; i < len(line); {
		if i+8 <= len(line) {
			n := plainBytes(binary.LittleEndian.Uint64([]byte(line[i : i+8])))
			if i += n; n == 8 {
				continue
			}
		}
		b := line[i]
		if b > ' ' && b < utf8.RuneSelf {
			i++
			continue
		}
		space, width := b == ' ', 1
		if !space {
			var r rune
			r, width = utf8.DecodeRuneInString(line[i:])
			space = unicode.IsSpace(r)
		}
		if space {
			if i > start {
				if err := out.Collect(Count{line[start:i], 1}); err != nil {
					return err
				}
			}
			start = i + width
		}
		i += width
	}
	if start < len(line) {
		return out.Collect(Count{line[start:], 1})
	}
	return nil
}

// plainBytes counts the leading bytes of w that are ASCII and above the space.
// It has no branch, so a word's length costs no wrong guess.
func plainBytes(w uint64) int {
	const each = 0x0101010101010101
	return bits.TrailingZeros64((w-(' '+1)*each|w)&(utf8.RuneSelf*each)) / 8
}
