//go:build !(amd64 || arm64) || noasm

package sys

// Pause does nothing where there is no assembly.
func Pause() {}
