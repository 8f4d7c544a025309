package engine

func (e *Engine) lock() {
	if !e.mu.TryLock() {
		e.knock()
	}
}

func (e *Engine) knock() {
	if e.inUserCode.Load() {
		refuseReentry()
	}
	e.knocking.Add(1)
	e.mu.Lock()
	e.knocking.Add(-1)
}

func (e *Engine) unlock() {
	if e.dead != nil {
		e.bury()
	}
	e.mu.Unlock()
}

// locked runs f under the lock. It is for all that may come to run the user's code: reductions, observers and transports.
func (e *Engine) locked(f func()) {
	e.lock()
	returned := false
	defer e.unlockOrFail(&returned)
	f()
	returned = true
}

// unlockOrFail is deferred, since the user's code may end the goroutine, as t.Fatal does.
// A frame may then be half read, so the whole job fails.
func (e *Engine) unlockOrFail(returned *bool) {
	if !*returned {
		e.failUnwound()
	}
	e.unlock()
}
