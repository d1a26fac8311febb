package deploy_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/cluster/internal/clustertest"
)

// The template's yarn command is testdata/yarn/Shell.java, on Hadoop's own ResourceManager and NodeManager.
func TestYARN(t *testing.T) {
	t.Parallel()
	clustertest.Need(t, "java")
	if testing.Short() {
		t.Skip("YARN is slow to start")
	} else if os.Getenv("SLUICE_YARN_JARS") == "" {
		clustertest.Lacking(t, "the jars of testdata/yarn/pom.xml in the folder $SLUICE_YARN_JARS")
	}
	input, requireCounts := dictionary(t)
	h, home, meet := newHost(t), t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(home, "yarn"), []byte(`#!/bin/sh
exec java -XX:TieredStopAtLevel=1 --add-opens java.base/java.lang=ALL-UNNAMED -cp "$SLUICE_YARN_JARS/*" \
  -Djava.io.tmpdir="$HADOOP_HOME" -Dtest.build.data="$HADOOP_HOME" "$SHELL_SOURCE" "$@"
`), 0o700))
	source, err := filepath.Abs("testdata/yarn/Shell.java")
	require.NoError(t, err)
	template, err := filepath.Abs("sluice-yarn.sh")
	require.NoError(t, err)
	for range 2 {
		out := filepath.Join(t.TempDir(), "a $folder's name")
		require.Zero(t, h.spawn(t, "env", "--chdir", home, "HADOOP_HOME="+home, "SHELL_SOURCE="+source, "PATH="+home+":"+os.Getenv("PATH"),
			template, "2", meet, "wordcount", "--input", input, "--output", out).ExitCode())
		requireCounts(out)
	}
}
