//go:build linux || darwin

package sqlstate

import "golang.org/x/sys/unix"

// freeSpace returns the bytes free on a folder's disk, or zero if it cannot be told.
func freeSpace(dir string) uint64 {
	var fs unix.Statfs_t
	if unix.Statfs(dir, &fs) != nil {
		return 0
	}
	return fs.Bavail * uint64(fs.Bsize)
}
