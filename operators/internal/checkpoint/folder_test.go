package checkpoint

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice/sluice/operators/internal/folder"
)

// The simulation seldom pauses a coordinator between its manifest and its pruning for that long.
func TestAPredecessorThatWakesToPruneSparesItsSuccessor(t *testing.T) {
	dir := t.TempDir()
	attempt := func(id int64) (f *Folder, state string) {
		f, err := Load(OnDisk(folder.Under(nil), dir))
		require.NoError(t, err)
		require.NoError(t, f.Claim("job"))
		state = filepath.Join(dir, fmt.Sprintf(blobName, f.Attempt(), id-1, "a"))
		require.NoError(t, os.WriteFile(state, nil, 0o600))
		require.NoError(t, f.Complete(&Manifest{ID: id}))
		return f, state
	}
	paused, unused := attempt(1)
	_, successors := attempt(2)

	require.NoError(t, paused.Prune())
	assert.NoFileExists(t, unused)
	assert.FileExists(t, successors)
	found, err := Load(paused.Disk)
	require.NoError(t, err)
	assert.EqualValues(t, 2, found.Latest.ID)
}

// hookedDisk runs a function before it syncs the names.
type hookedDisk struct {
	Disk
	beforeSync func()
}

func (d hookedDisk) SyncNames() error {
	d.beforeSync()
	return d.Disk.SyncNames()
}

func TestAnEntryThatTheDiskLostBeforeItsSyncDoesNotCount(t *testing.T) {
	for _, rival := range []bool{false, true} {
		disk := OnDisk(folder.Under(nil), t.TempDir())
		paused := &Folder{Disk: hookedDisk{disk, func() {
			require.NoError(t, disk.Remove(fmt.Sprintf(entryName, 1)))
			if rival {
				require.NoError(t, (&Folder{Disk: disk}).Claim("job"))
			}
		}}}
		if err := paused.Claim("job"); rival {
			assert.ErrorIs(t, err, errOvertaken)
		} else {
			assert.ErrorIs(t, err, os.ErrNotExist)
		}
	}
}

func TestAClaimDoesNotOutliveTheCheckpointThatItNames(t *testing.T) {
	disk := OnDisk(folder.Under(nil), t.TempDir())
	first := &Folder{Disk: disk}
	require.NoError(t, first.Claim("job"))
	require.NoError(t, first.Complete(&Manifest{ID: 1}))

	// The disk loses that checkpoint as late as if its writer had not synced it.
	second, err := Load(hookedDisk{disk, func() { _ = disk.Remove(fmt.Sprintf(entryName, 2)) }})
	require.NoError(t, err)
	assert.ErrorIs(t, second.Claim("job"), errOvertaken)
	third, err := Load(disk)
	require.NoError(t, err)
	assert.NoError(t, third.Claim("job"))
}
