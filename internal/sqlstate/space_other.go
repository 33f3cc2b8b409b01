//go:build !linux && !darwin

package sqlstate

// freeSpace cannot tell here, so every Apply commits.
func freeSpace(string) uint64 { return 0 }
