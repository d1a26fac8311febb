package cluster

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sluice/sluice/operators"
)

const (
	// quietPeriod keeps peers that start together, or leave together, out of the log.
	quietPeriod = time.Second
	// reminderInterval is how often a node repeats whom it is waiting for.
	reminderInterval = 15 * time.Second
)

// logMembers says whom the node is waiting for, and when the wait is over.
func (n *Node) logMembers(ctx context.Context) {
	var said, saidRefusal string
	var saidAt time.Time
	for tick := time.Tick(quietPeriod); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		if refusal := n.control.Refused(); refusal != nil && refusal.Error() != saidRefusal {
			saidRefusal = refusal.Error()
			n.log.Warn("refused a node", "reason", saidRefusal)
		}
		members, _ := n.control.Members()
		switch missing := n.missing(members); {
		case missing == "" && said != "":
			n.log.Info("all nodes are connected", "nodes", len(members))
			said = ""
		case missing != "" && (missing != said || time.Since(saidAt) >= reminderInterval):
			n.log.Info("waiting for nodes", "missing", missing)
			said, saidAt = missing, time.Now()
		}
	}
}

func logEnd(log *slog.Logger, outcome *operators.Failure, elapsed time.Duration) {
	log = log.With("elapsed", elapsed.Round(time.Millisecond).String())
	switch stateOf(outcome) {
	case StateFailed:
		if task, ok := errors.AsType[*operators.TaskError](outcome); ok && task.Stack != "" {
			log = log.With("stack", task.Stack)
		}
		log.Error("job failed", "error", outcome.Text)
	case StateCancelled:
		log.Info("job cancelled", "reason", outcome.Text)
	default:
		log.Info("job succeeded")
	}
}
