//go:build !unix

package atomicfile

// Lock does nothing here.
func Lock(string) (unlock func()) { return func() {} }
