// Package launcher reads a process's rank from the environment that its
// launcher gave it.
package launcher

import (
	"fmt"
	"regexp"
	"strconv"
)

// A Place is a process's position among those started with it.
type Place struct {
	Launcher string // empty if none was recognised
	Rank     int
	Size     int // 0 if the launcher does not say
}

// launchers is ordered from the inside out: mpirun may run within a Slurm
// allocation or a pod, whose variables its processes then inherit.
var launchers = []struct{ name, rank, size string }{
	{"Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
	{"MPICH", "PMI_RANK", "PMI_SIZE"},
	// A batch script has SLURM_PROCID too, but only srun sets this size.
	{"Slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
	{"a Kubernetes Indexed Job", "JOB_COMPLETION_INDEX", ""},
}

var ordinal = regexp.MustCompile(`^[^.]+-(\d{1,6})(\.|$)`)

// Detect finds the place of a process with the given environment and host name.
func Detect(getenv func(string) string, hostname string) (Place, error) {
	for _, l := range launchers {
		if getenv(l.rank) == "" || l.size != "" && getenv(l.size) == "" {
			continue
		}
		place := Place{Launcher: l.name}
		var err error
		if place.Rank, err = number(getenv, l.rank); err == nil && l.size != "" {
			place.Size, err = number(getenv, l.size)
		}
		return place, err
	}
	// Outside Kubernetes, a host called db-2 is no sign of a rank.
	if match := ordinal.FindStringSubmatch(hostname); match != nil && getenv("KUBERNETES_SERVICE_HOST") != "" {
		rank, err := strconv.Atoi(match[1])
		return Place{Launcher: "a Kubernetes StatefulSet", Rank: rank}, err
	}
	return Place{}, nil
}

func number(getenv func(string) string, name string) (int, error) {
	n, err := strconv.Atoi(getenv(name))
	if err != nil {
		return 0, fmt.Errorf("$%s is %q, not a number", name, getenv(name))
	}
	return n, nil
}
