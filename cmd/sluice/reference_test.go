package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md")

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"sluice": main}) }

const referenceHead = `# Commands

<!-- Made from the commands' help by: go test ./cmd/sluice -update -->

Results go to standard output; progress and logs go to standard error. The exit status is 0 when done, 1 after a
failure or an interruption, and 2 for wrong usage. Ctrl-C or SIGTERM stops a command cleanly, within 20 seconds; a
second one ends it at once.

Sluice's flags may come before or after a job's name. After it, a job's own flag wins over Sluice's of the same name.
A job takes the same flags under ` + "`run`, `plan` and `submit`" + `.
`

var childLine = regexp.MustCompile(`(?m)^  (\S+)`)

// document writes the help of the command at path, and of those below it.
func document(t *testing.T, page *strings.Builder, path ...string) {
	cmd := exec.CommandContext(t.Context(), "sluice", append(path, "--help")...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	output, err := cmd.Output()
	require.NoError(t, err)
	name := strings.Join(append([]string{"sluice"}, path...), " ")
	assert.Contains(t, string(output), "\nExamples:\n", "%s has no example", name)

	help, _, _ := strings.Cut(string(output), "\nGlobal Flags:")
	help, _, _ = strings.Cut(help, "\nUse \"sluice")
	fmt.Fprintf(page, "\n## %s\n\n```text\n%s```\n", name, help)

	_, children, _ := strings.Cut(help, "Available Commands:\n")
	children, _, _ = strings.Cut(children, "\n\n")
	for _, child := range childLine.FindAllStringSubmatch(children, -1) {
		cobras := child[1] == "help" || child[1] == "completion"
		if repeated := name == "sluice plan" || name == "sluice submit"; !cobras && !repeated {
			document(t, page, append(slices.Clone(path), child[1])...)
		}
	}
}

func TestCommandReference(t *testing.T) {
	const path = "../../docs/commands.md"
	var page strings.Builder
	page.WriteString(referenceHead)
	document(t, &page)
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(page.String()), 0o600))
	}
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, page.String(), string(saved), "run: go test ./cmd/sluice -update")
}
