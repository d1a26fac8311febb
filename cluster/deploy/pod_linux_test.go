//go:build !race

// The race detector multiplies a process's memory.

package deploy_test

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

type container struct {
	Args []string
	Env  []struct {
		Name      string
		ValueFrom struct {
			Field struct{ Resource string } `yaml:"resourceFieldRef"`
		} `yaml:"valueFrom"`
	}
	Resources struct{ Requests map[string]string }
}

func containerOf(t *testing.T, path string) container {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	for decoder := yaml.NewDecoder(file); ; {
		var object struct {
			Spec struct {
				Template struct {
					Spec struct{ Containers []container }
				}
			}
		}
		err := decoder.Decode(&object)
		require.False(t, errors.Is(err, io.EOF), "%s has no container", path)
		require.NoError(t, err)
		if containers := object.Spec.Template.Spec.Containers; len(containers) > 0 {
			return containers[0]
		}
	}
}

func TestAPodOnALargeHostFitsItsRequest(t *testing.T) {
	t.Parallel()
	input, requireCounts := dictionary(t)
	for _, path := range []string{"job.yaml", "statefulset.yaml"} {
		pod, cores, jobs := containerOf(t, path), "64", 1
		for _, variable := range pod.Env {
			if name, ok := strings.CutPrefix(variable.ValueFrom.Field.Resource, "requests."); ok && variable.Name == "GOMAXPROCS" {
				cores = pod.Resources.Requests[name]
			}
		}
		require.Equal(t, pod.Resources.Requests["cpu"], cores, path)
		for _, arg := range pod.Args {
			if count, ok := strings.CutPrefix(arg, "--max-jobs="); ok {
				jobs, _ = strconv.Atoi(count)
			}
		}
		out := t.TempDir()
		job := exec.CommandContext(t.Context(), "sluice", "run", "wordcount", "--input", input, "--output", out)
		job.Env = append(os.Environ(), "GOMAXPROCS="+cores)
		require.NoError(t, job.Run())
		requireCounts(out)
		request, err := humanize.ParseBytes(pod.Resources.Requests["memory"])
		require.NoError(t, err)
		require.Less(t, int64(jobs)*job.ProcessState.SysUsage().(*syscall.Rusage).Maxrss<<10, int64(request), path)
	}
}
