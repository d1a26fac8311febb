package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func folderWith(t *testing.T, text string) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "part-00000"), []byte(text), 0o600))
	return dir
}

func TestAWrongOutputIsNoticed(t *testing.T) {
	in := partsOf(folderWith(t, "b\na\nb\n"))
	require.NoError(t, checkSorted(in, folderWith(t, "a\nb\nb\n")))
	require.Error(t, checkSorted(in, folderWith(t, "b\na\nb\n")))
	require.Error(t, checkSorted(in, folderWith(t, "a\nb\n")))

	want := folderWith(t, "a\t1\nb\t2\n")
	require.NoError(t, checkEqual(want, folderWith(t, "b\t2\na\t1\n")))
	require.Error(t, checkEqual(want, folderWith(t, "a\t2\nb\t1\n")))
	require.Error(t, checkEqual(want, folderWith(t, "a\t1\n")))
}

func TestThePageRanksAgree(t *testing.T) {
	dir := t.TempDir()
	*size, *input = 5000, filepath.Join(dir, "edges")
	writeEdges(*input)
	for name, run := range workloads["pagerank"].own {
		*output = filepath.Join(dir, name)
		run()
	}
	require.NoError(t, checkEqual(filepath.Join(dir, "plain"), filepath.Join(dir, "sluice")))
	require.NoError(t, checkEqual(filepath.Join(dir, "plain"), filepath.Join(dir, "dense")))
}
