package deploy_test

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/dustin/go-humanize"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// setting returns the values that the unit gives a key.
func setting(t *testing.T, key string) (values []string) {
	unit, err := os.ReadFile("sluice.service")
	require.NoError(t, err)
	for _, match := range regexp.MustCompile(`(?m)^`+key+`=(.*)$`).FindAllSubmatch(unit, -1) {
		values = append(values, strings.Fields(string(match[1]))...)
	}
	return values
}

// systemd cannot run as a service manager in a test, so this holds the status of
// a real crash against the unit's rules.
func TestTheUnitRestartsANodeThatCrashed(t *testing.T) {
	t.Parallel()
	needBinary(t)
	node := exec.CommandContext(t.Context(), "sluice", "node", "--http=127.0.0.1:0")
	node.Env = append(append(os.Environ(), setting(t, "Environment")...), "SLUICE_DATA_DIR="+t.TempDir())
	log, err := node.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, node.Start())
	_, err = bufio.NewReader(log).ReadString('\n')
	require.NoError(t, err)
	require.NoError(t, node.Process.Signal(syscall.SIGABRT)) // the runtime ends as after a panic
	_, _ = io.Copy(io.Discard, log)
	require.Error(t, node.Wait())

	require.Equal(t, []string{"on-failure"}, setting(t, "Restart"))
	for _, key := range []string{"RestartPreventExitStatus", "SuccessExitStatus"} {
		require.NotContains(t, setting(t, key), strconv.Itoa(node.ProcessState.ExitCode()))
	}
}

func TestTheUnitLeavesTheOwnerOfSharedDataAlone(t *testing.T) {
	t.Parallel()
	// systemd.exec(5): these folders, and all files below them, are given to the unit's user.
	require.Empty(t, setting(t, "(?:State|Cache|Logs|Runtime)Directory"))
	require.Len(t, setting(t, "ReadWritePaths"), 1)
	require.Contains(t, setting(t, "Environment"), "SLUICE_DATA_DIR="+setting(t, "ReadWritePaths")[0])
}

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
