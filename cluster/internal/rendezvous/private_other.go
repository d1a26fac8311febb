//go:build !unix

package rendezvous

import "io/fs"

// isPrivate leaves it to the access list that the folder inherits.
func isPrivate(fs.FileInfo) bool { return true }
