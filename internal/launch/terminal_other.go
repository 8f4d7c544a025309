//go:build unix && !linux

package launch

// awaitsTerminal cannot tell here.
func awaitsTerminal(int) bool { return false }
