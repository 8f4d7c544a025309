//go:build !unix

package secure

// descriptorLimit has nothing to report where there is no such limit.
func descriptorLimit() uint64 { return 0 }
