package sluice_test

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// readAll returns the text of every file in the module with that extension, by path.
func readAll(t *testing.T, extension string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != extension {
			return err
		}
		text, err := os.ReadFile(path)
		texts[path] = string(text)
		return err
	}))
	require.NotEmpty(t, texts)
	return texts
}

func withoutSpacing(code string) string { return strings.Join(strings.Fields(code), " ") }

func TestGoSnippetsComeFromCompiledCode(t *testing.T) {
	var code strings.Builder
	for _, text := range readAll(t, ".go") {
		code.WriteString(withoutSpacing(text))
	}
	for path, text := range readAll(t, ".md") {
		for _, snippet := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(text, -1) {
			if !strings.Contains(code.String(), withoutSpacing(snippet[1])) {
				t.Errorf("%s has a snippet that is in no Go file:\n%s", path, snippet[1])
			}
		}
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages := readAll(t, ".md")
	for path, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(text, -1) {
			target := filepath.Join(filepath.Dir(path), cmp.Or(link[1], filepath.Base(path)))
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s has a broken link: %v", path, err)
			} else if link[2] != "" && !slices.Contains(anchors(pages[target]), link[2]) {
				t.Errorf("%s links to #%s, which is no heading of %s", path, link[2], target)
			}
		}
	}
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return names
}
