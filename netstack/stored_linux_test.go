package netstack_test

import (
	"cmp"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/netstack"
)

// openIn returns a path for each of the process's descriptors of a file in dir.
func openIn(r *rig, dir string) (paths []string) {
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(r, err)
	for _, path := range descriptors {
		if target, _ := os.Readlink(path); strings.HasPrefix(target, dir) {
			paths = append(paths, path)
		}
	}
	return paths
}

func TestDamagedFileFailsThePartitionAndItsReaders(t *testing.T) {
	for name, damage := range map[string]func(*os.File) error{
		"index": func(f *os.File) error { _, err := f.WriteAt([]byte{0xFF}, 9); return err },
		"data":  func(f *os.File) error { _, err := f.WriteAt([]byte("rot"), 1_500_000); return err },
		"zeros": func(f *os.File) error { _, err := f.WriteAt(make([]byte, 4096), 40960); return err },
		"cut":   func(f *os.File) error { return f.Truncate(1_000_000) },
	} {
		t.Run(name, func(t *testing.T) {
			on(t, []path{eventLoop, local}, func(r *rig) {
				rt, dir := r.route(netstack.Config{}), r.TempDir()
				x := rt.store(netstack.PartitionConfig{ID: "p", Subpartitions: 4, StoreDir: dir})
				require.NoError(r, cmp.Or(x.write(500), x.finish()))
				names, _ := os.ReadDir(dir)
				require.Empty(r, names, "a process that died now would leave its file")
				require.Len(r, openIn(r, dir), 1)
				file, err := os.OpenFile(openIn(r, dir)[0], os.O_WRONLY, 0)
				require.NoError(r, err)
				require.NoError(r, cmp.Or(damage(file), file.Close()))

				require.ErrorContains(r, rt.reread(x, "p").drain(), "file is damaged")
				require.ErrorContains(r, x.part.Wait(), "file is damaged")
				r.eventually("the file is closed", func() bool { return len(openIn(r, dir)) == 0 })
			})
		})
	}
}

func TestFullDiskFailsThePartitionAndItsReaders(t *testing.T) {
	signal.Ignore(syscall.SIGXFSZ)
	defer signal.Reset(syscall.SIGXFSZ)
	alone(t, []path{eventLoop, local}, func(r *rig) {
		var limit syscall.Rlimit
		require.NoError(r, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
		defer func() { require.NoError(r, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }()
		require.NoError(r, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 20 << 20, Max: limit.Max}))

		rt := r.route(netstack.Config{})
		x := rt.store(netstack.PartitionConfig{ID: "p", Subpartitions: 2})
		reader := rt.reread(x, "p")
		require.ErrorIs(r, x.write(20_000), syscall.EFBIG)
		require.ErrorIs(r, x.part.Finish(), syscall.EFBIG)
		require.ErrorContains(r, reader.drain(), syscall.EFBIG.Error())
	})
}
