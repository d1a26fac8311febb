package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice/sluice/operators"
)

func TestAMinuteIsWrittenOnceItIsOver(t *testing.T) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "clicks"))
	require.NoError(t, err)
	defer cluster.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...))
	require.NoError(t, err)
	defer client.Close()
	for _, second := range []int64{61, 119, 90, 130} {
		require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "clicks", Key: []byte("u1"), Timestamp: time.Unix(second, 0)}).FirstErr())
	}
	output, drain := t.TempDir(), make(chan struct{})
	go func() {
		defer close(drain)
		assert.EventuallyWithT(t, func(c *assert.CollectT) {
			parts, _ := filepath.Glob(filepath.Join(output, "part-*"))
			require.Len(c, parts, 1)
			text, _ := os.ReadFile(parts[0])
			assert.Equal(c, "1970-01-01T00:01:00Z\t\"u1\"\t3\n", string(text))
		}, 30*time.Second, 20*time.Millisecond)
	}()
	env := operators.Environment{Drain: drain, Checkpoints: operators.Checkpoints{Dir: t.TempDir(), Interval: 50 * time.Millisecond}}
	_, err = operators.Run(t.Context(), clicksPerMinute(cluster.ListenAddrs()[0], "clicks", output), operators.RunConfig{Environment: env})
	require.NoError(t, err)
}
