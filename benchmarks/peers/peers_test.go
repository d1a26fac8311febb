package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/benchmarks/internal/report"
)

func rates(millions ...float64) (samples []sample) {
	for _, m := range millions {
		samples = append(samples, sample{RecordsPerSec: m * 1e6, BytesPerSec: m * 1e6, P50: m})
	}
	return samples
}

func TestTargetsUseTheMedianOfRatios(t *testing.T) {
	stored := results{
		"large":         {Samples: map[string][]sample{"Sluice": rates(90, 10, 45), "raw TCP": rates(100, 20, 50), "smux": rates(90, 10, 45)}},
		"flink-latency": {Samples: map[string][]sample{"Sluice": rates(50), "Flink": rates(100)}},
	}
	targets := targetTable(stored)
	require.Contains(t, targets, "| Sluice ÷ raw TCP | MB/s | 0.900 (0.500–0.900) | at least 0.8 | yes |")
	require.Contains(t, targets, "| at least 1.4 | **no** |")
	require.Contains(t, targets, "| 0.500 | at most 0.7 | yes |")
	require.Contains(t, targets, "| at least 4 | not measured |")
	losses := lossTable(stored)
	require.Contains(t, losses, "raw TCP")
	require.NotContains(t, losses, "Flink")
}

func TestRegionsLeaveProseAlone(t *testing.T) {
	page, err := fillRegion("a\n<!-- results: x -->\nold\n<!-- end -->\nb", "x", "new\n")
	require.NoError(t, err)
	require.Equal(t, "a\n<!-- results: x -->\nnew\n<!-- end -->\nb", page)
	_, err = fillRegion("<!-- results: x -->\nprose\n<!-- results: y -->\n<!-- end -->", "x", "")
	require.ErrorContains(t, err, "results: x")
}

func TestEveryCaseHasAPlaceOnThePage(t *testing.T) {
	docs := t.TempDir()
	page, err := os.ReadFile(filepath.Join(root, "docs", "performance.md"))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(docs, "performance.md"), page, 0o600))
	stored := results{}
	for _, c := range cases {
		stored[c.name] = result{Samples: map[string][]sample{}}
		for _, e := range c.entrants {
			stored[c.name].Samples[e.label] = []sample{{RecordsPerSec: 1, BytesPerSec: 1, P50: 1, PeakRSSBytes: 1, Variants: make([]report.Variant, 1)}}
		}
	}
	require.NoError(t, stored.save(docs))
	loaded, err := loadResults(docs)
	require.NoError(t, err)
	require.Equal(t, stored, loaded)
	require.NoError(t, render(docs, loaded))
	page, err = os.ReadFile(filepath.Join(docs, "performance.md"))
	require.NoError(t, err)
	require.NotRegexp(t, `[Nn]ot measured(\.\n<| \|)`, string(page))
	require.FileExists(t, filepath.Join(docs, assets, "headline.png"))
}

func TestChoose(t *testing.T) {
	chosen, err := choose([]string{"map", "small"})
	require.NoError(t, err)
	var names []string
	for _, c := range chosen {
		names = append(names, c.name)
	}
	require.Equal(t, []string{"small", "map-calls", "mariadb"}, names)
	_, err = choose([]string{"smal"})
	require.ErrorContains(t, err, `"smal"`)
}

func TestPeersRunInTurn(t *testing.T) {
	tools := newToolbox(t.Context(), settings{}, t.TempDir())
	c := benchCase{metric: recordRate, entrants: append(everyPeer("--size 100"), peer("echo", "tcp-latency"))}
	samples, err := measureCase(t.Context(), tools, c, pace{Rounds: 2, Duration: 200 * time.Millisecond})
	require.NoError(t, err)
	for _, e := range c.entrants {
		rounds := samples[e.label]
		require.Len(t, rounds, 2)
		require.Positive(t, rounds[0].RecordsPerSec+rounds[1].RecordsPerSec+rounds[0].P50, e.label)
	}
	c.entrants = []entrant{peer("pigeon", "pigeon")}
	_, err = measureCase(t.Context(), tools, c, pace{Rounds: 1, Duration: time.Second})
	require.ErrorContains(t, err, `unknown transport "pigeon"`)
}
