package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	regionEnd   = "<!-- end -->"
	notMeasured = "Not measured.\n"
)

// render writes the charts, and the marked regions of the page.
func render(docs string, stored results) error {
	regions := map[string]string{"machine": machineList(stored), "targets": targetTable(stored), "losses": lossTable(stored)}
	headline, err := saveChart(docs, "headline", headlineChart(stored))
	if err != nil {
		return err
	}
	regions["headline"] = headline
	regions[flinkSection] = flinkTable(stored)
	for _, c := range cases {
		r, measured := stored[c.name]
		switch {
		case c.section == flinkSection: // these share one table
		case !measured:
			regions[c.name] = notMeasured
		case c.section == mapSection:
			regions[c.name] = variantTable(c, r)
		default:
			image, err := saveChart(docs, c.name, caseChart(c, r))
			if err != nil {
				return err
			}
			regions[c.name] = caseTable(c, r) + image
		}
	}
	path := filepath.Join(docs, "performance.md")
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text := string(page)
	for name, content := range regions {
		if text, err = fillRegion(text, name, content); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return replaceFile(path, []byte(text))
}

// fillRegion replaces what stands between a region's marks.
func fillRegion(page, name, content string) (string, error) {
	const opening = "<!-- results: "
	mark := opening + name + " -->"
	before, rest, opened := strings.Cut(page, mark)
	old, after, closed := strings.Cut(rest, regionEnd)
	if !opened || !closed || strings.Contains(old, opening) {
		return "", fmt.Errorf("want a region from %q to %q", mark, regionEnd)
	}
	return before + mark + "\n" + content + regionEnd + after, nil
}
