package deploy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster/internal/clustertest"
)

const loopbackPeers = "--peers=127.0.0.1:7100,127.0.0.1:7101,127.0.0.1:7102"

func TestOpenMPI(t *testing.T) {
	t.Parallel()
	clustertest.Need(t, "mpirun.openmpi")
	input, requireCounts := dictionary(t)
	out := t.TempDir()
	require.Zero(t, newHost(t).spawn(t,
		"mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo", "-n", "3", "--bind-to", "none",
		"sluice", "run", "wordcount", "--input", input, "--output", out, loopbackPeers).ExitCode())
	requireCounts(out)
}

const slurmConf = `ClusterName=test
SlurmctldHost=HOST(127.0.0.1)
AuthType=auth/none
CredType=cred/none
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/pgid
SchedulerParameters=batch_sched_delay=0
StateSaveLocation=DIR
SlurmdSpoolDir=DIR
SlurmctldPidFile=DIR/controller.pid
SlurmdPidFile=DIR/node.pid
NodeName=HOST NodeAddr=127.0.0.1 CPUs=1
PartitionName=all Nodes=ALL Default=YES
`

func TestSlurm(t *testing.T) {
	t.Parallel()
	clustertest.Need(t, "slurmctld", "slurmd", "srun", "sbatch")
	input, requireCounts := dictionary(t)
	h, dir := newHost(t), t.TempDir()
	h.ip(t, "addr add 10.99.0.1/32 dev lo") // Slurm resolves no name on a host that has only loopback
	conf := filepath.Join(dir, "slurm.conf")
	fill := strings.NewReplacer("HOST", strings.TrimSpace(run(t, "hostname", "-s")), "DIR", dir)
	require.NoError(t, os.WriteFile(conf, []byte(fill.Replace(slurmConf)), 0o600))
	slurm := func(command ...string) []string { return append([]string{"env", "SLURM_CONF=" + conf}, command...) }
	h.spawn(t, slurm("slurmctld", "-D")...)
	h.spawn(t, slurm("slurmd", "-D")...)
	clustertest.Eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, "idle\n", run(c, h.command(slurm("sinfo", "-ho", "%t")...)...))
	})

	out := filepath.Join(dir, "srun")
	require.Zero(t, h.spawn(t, slurm("srun", "-n", "3", "--overcommit",
		"sluice", "run", "wordcount", "--input", input, "--output", out, loopbackPeers)...).ExitCode())
	requireCounts(out)

	out = filepath.Join(dir, "sbatch")
	require.Zero(t, h.spawn(t, slurm("sbatch", "--wait", "--output", filepath.Join(dir, "batch.log"),
		"sluice.sbatch", "iterate", "--output", out)...).ExitCode())
	assert.Equal(t, []string{"11\n", "12\n", "13\n"}, clustertest.Results(t, out))
}

func TestThreeHostsWithMutualTLS(t *testing.T) {
	t.Parallel()
	input, requireCounts := dictionary(t)
	out, ips := t.TempDir(), []string{"10.99.0.1", "10.99.0.2", "10.99.0.3"}
	cert, key := clustertest.SelfSigned(t, t.TempDir(), ips...)
	network := newHost(t)
	network.ip(t, "link add switch type bridge", "link set switch up")
	var ranks []*clustertest.Process
	for rank, ip := range ips {
		h := newHost(t)
		network.ip(t, fmt.Sprintf("link add port%d type veth peer name eth0 netns %s", rank, h), fmt.Sprintf("link set port%d master switch up", rank))
		h.ip(t, "addr add "+ip+"/24 dev eth0", "link set eth0 up")
		ranks = append(ranks, h.spawn(t, "sluice", "run", "wordcount", "--input", input, "--output", out,
			"--peers", strings.Join(ips, ":7100,")+":7100", "--rank", strconv.Itoa(rank), "--tls-cert", cert, "--tls-key", key, "--tls-ca", cert))
	}
	for _, process := range ranks {
		require.Zero(t, process.ExitCode())
	}
	requireCounts(out)
}
