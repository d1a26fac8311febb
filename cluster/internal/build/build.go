// Package build says which binary this is.
package build

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync"
)

// release is set by .ci/release, through the linker.
var release string

// Version returns the release's version, or else the main module's as the go
// command recorded it.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// ID returns the version and a digest of the executable. The version alone
// would miss uncommitted changes to a job's functions.
var ID = sync.OnceValues(func() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, file)
	return fmt.Sprintf("%s sha256:%.8x", Version(), digest.Sum(nil)), err
})
