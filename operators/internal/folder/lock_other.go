//go:build (!unix || aix) && !windows

package folder

import "os"

const removesOpenFiles = true

// tryLock lets everyone in, as this system has no lock on an open file.
func tryLock(*os.File) bool { return true }
