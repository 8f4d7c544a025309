//go:build !linux

package transport

// fdWatcher has nothing to do off Linux, where links wake their rank through Wake.
type fdWatcher struct{}

func (*fdWatcher) forget() {}
func (*fdWatcher) close()  {}
