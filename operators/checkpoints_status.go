package operators

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/sluice/sluice/operators/internal/checkpoint"
)

// CheckpointInfo describes a complete checkpoint.
type CheckpointInfo struct {
	ID        int64         `json:"id"`
	Completed time.Time     `json:"completed"`
	Duration  time.Duration `json:"duration_ns"`
	Bytes     int64         `json:"bytes"` // of the operators' state
	// Final says that the job had done all its work.
	Final bool `json:"final,omitempty"`
}

// CheckpointStats is how one attempt at a job has fared with its checkpoints.
type CheckpointStats struct {
	// ResumedFrom is the ID of the checkpoint that it began at, or 0.
	ResumedFrom int64
	// Last is the latest, which may be that one. Its ID is 0 if there is none.
	Last                 CheckpointInfo
	Completed, Abandoned int
}

// Checkpoints is zero if the job takes none. It is safe from any goroutine.
func (e *Execution) Checkpoints() CheckpointStats {
	c := e.checkpoints
	if c == nil {
		return CheckpointStats{}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stats
}

// CheckpointFolder is what a folder of checkpoints holds.
type CheckpointFolder struct {
	Job string `json:"job"`
	// Done says that the job has succeeded, and has nothing left to commit.
	Done bool `json:"done"`
	// Checkpoints are those that are kept, oldest first. A job goes on from the last.
	Checkpoints []CheckpointInfo `json:"checkpoints"`
}

// ReadCheckpoints looks into a folder, which a running job may be using.
func ReadCheckpoints(dir string) (CheckpointFolder, error) {
	if _, err := os.Stat(dir); err != nil {
		return CheckpointFolder{}, err
	}
	f, err := checkpoint.Load(Environment{Checkpoints: Checkpoints{Dir: dir}}.checkpointDisk())
	if err == nil && f.Last.Number == 0 {
		err = fmt.Errorf("no job has kept checkpoints in %s", dir)
	}
	if err != nil {
		return CheckpointFolder{}, err
	}
	found := CheckpointFolder{Job: string(f.Last.Job), Done: f.Last.Done, Checkpoints: []CheckpointInfo{}}
	for _, number := range f.Last.Manifests {
		switch entry, err := f.Entry(number); {
		case errors.Is(err, fs.ErrNotExist): // the job has moved on
		case err != nil:
			return found, err
		case entry.Manifest != nil:
			found.Checkpoints = append(found.Checkpoints, CheckpointInfo(checkpoint.Summarize(entry.Manifest, entry.Time)))
		}
	}
	return found, nil
}
