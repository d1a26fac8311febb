package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cluster"
	"github.com/sluice/sluice/cluster/cli/options"
	"github.com/sluice/sluice/operators"
)

func (p program) runCommand() *cobra.Command {
	var (
		s           cluster.Submission
		node        nodeFlags
		localNodes  int
		joinTimeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run a job in this process, or as one process of several",
		Long: `Run a job in this process, or as one process of several.

With --peers, start the same command on every machine, in any order. Each
process takes its rank from --rank, or from Open MPI, MPICH, srun or Kubernetes,
prints its own subtasks' results, and exits with the status of the whole job.`,
		Example: p.examples(p.jobExample("run"), p.jobExample("run")+" --peers 127.0.0.1:7100,127.0.0.1:7101 --rank 0"),
	}
	flags := cmd.PersistentFlags()
	node.register(flags)
	flags.IntVar(&localNodes, "local-nodes", 1, "nodes to run within this process, joined by TCP")
	flags.DurationVar(&joinTimeout, "join-timeout", 2*time.Minute, "how long to wait for the other nodes")

	p.addJobs(cmd, &s, func(cmd *cobra.Command) error {
		cfg, err := node.config(p)
		defer p.console.hideProgress()
		switch {
		case err != nil:
			return err
		case joinTimeout <= 0:
			return options.Usagef("--join-timeout must be above zero")
		case len(cfg.Peers) == 0 && cfg.Listen != "":
			return options.Usagef("--listen needs --peers")
		case len(cfg.Peers) == 0:
			return p.runLocally(cmd.Context(), s, cfg, localNodes)
		case localNodes != 1:
			return options.Usagef("--local-nodes and --peers exclude each other")
		}
		return explainInsecure(cluster.Run(cmd.Context(), s, cluster.RunConfig{
			Config: cfg, JoinTimeout: joinTimeout,
			Started: func(job *cluster.Job) {
				p.console.showProgress(func() progress { return progressOfJob(job.Status()) })
			},
		}))
	})
	return cmd
}

func (p program) runLocally(ctx context.Context, s cluster.Submission, cfg cluster.Config, nodes int) error {
	job, plan, err := p.plan(&s, nodes, cfg.Endpoint)
	if err != nil {
		return err
	}
	cfg.Environment.Overwrite = s.Overwrite
	_, err = operators.Run(ctx, job, operators.RunConfig{
		Parallelism: s.Parallelism, LocalNodes: nodes, Environment: cfg.Environment, Transport: cfg.Endpoint,
		Started: func(stats func() []operators.TaskStats) {
			p.console.showProgress(func() progress { return progressOfTasks(plan.Job, stats()) })
		},
	})
	return err
}
