package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cluster/internal/build"
)

func (p program) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version, and the digest that nodes compare",
		Example: p.examples("version"),
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			id, err := build.ID()
			if err == nil {
				_, err = fmt.Fprintf(p.console.stdout(), "%s %s %s %s/%s\n", p.Name, id, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			}
			return err
		},
	}
}
