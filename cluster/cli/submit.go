package cli

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cluster/httpapi"
)

func (p program) submitCommand() *cobra.Command {
	var (
		s      cluster.Submission
		remote remoteFlags
		detach bool
	)
	cmd := &cobra.Command{
		Use:   "submit",
		Short: "Run a job on standing nodes",
		Long: `Run a job on standing nodes, print its results, and exit with its status.

Paths are relative to the nodes' --data-dir. Ctrl-C cancels the job, as does
losing the connection. A job that only the nodes' binary has can be submitted
too: all that follows its name is then passed on as that job's flags.`,
		Example: p.examples(p.jobExample("submit"), p.jobExample("submit --to http://127.0.0.1:8082 --detach")),
	}
	remote.register(cmd.PersistentFlags())
	cmd.PersistentFlags().BoolVar(&detach, "detach", false, "print the job's ID and return; the nodes print its results")

	submit := func(cmd *cobra.Command) error {
		return remote.with(func(client httpapi.Client) error {
			if !detach {
				return p.follow(cmd.Context(), client, s)
			}
			job, err := client.Submit(cmd.Context(), s)
			if err == nil {
				_, err = fmt.Fprintln(p.console.stdout(), printable(job.ID))
			}
			return err
		})
	}
	p.addJobs(cmd, &s, submit)
	noJob := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return noJob(cmd, args)
		}
		s.Job, s.Args = args[0], args[1:]
		return submit(cmd)
	}
	return cmd
}

func (p program) follow(ctx context.Context, client httpapi.Client, s cluster.Submission) error {
	var latest atomic.Pointer[cluster.JobStatus]
	job, err := client.Follow(ctx, s, p.console.stdout(), func(job cluster.JobStatus) {
		if latest.Swap(&job) == nil {
			fmt.Fprintf(p.console.stderr(), "job %s started\n", printable(job.ID))
			p.console.showProgress(func() progress { return progressOfJob(*latest.Load()) })
		}
	})
	latest.Store(new(job))
	p.console.endProgress(err == nil && job.State == cluster.StateSucceeded)
	if ctx.Err() != nil && job.State == cluster.StateRunning {
		// Hanging up has cancelled the job. Asking as well waits until it has stopped.
		job, err = client.Cancel(context.WithoutCancel(ctx), job.ID)
		if err == nil && job.State != cluster.StateFailed {
			return fmt.Errorf("job %s %s: %w", job.ID, job.State, context.Cause(ctx))
		}
	}
	if err != nil || job.State == cluster.StateSucceeded {
		return err
	}
	return fmt.Errorf("job %s %s: %s", job.ID, job.State, job.Error)
}
