package profile

import (
	"slices"
	"time"
)

const (
	// Files are also written while the job runs, in case the collector is killed. That takes at most 1/saveShare of its time.
	saveShare    = 50
	firstSave    = 100 * time.Millisecond
	leastSaveGap = time.Second
)

func (c *Collector) savePeriodically() {
	for gap := firstSave; ; {
		select {
		case <-c.ended.Done():
			return
		case <-time.After(gap):
		}
		_ = c.save() // if the fault persists, Close reports it
		gap = max(min(2*gap, leastSaveGap), saveShare*time.Duration(c.took.Load()))
	}
}

// Begin writes the files for the first time, so that those of an earlier job are not taken for this one's.
func (c *Collector) Begin() {
	if c.output.canRewrite() {
		_ = c.save() // if the fault persists, Close reports it
	}
}

// Rescue writes the files for a process that may be about to exit. Unless the job has failed, it keeps to saveShare.
func (c *Collector) Rescue(failed bool) {
	if now := time.Now().UnixNano(); failed || c.output.canRewrite() && now-c.rescued.Load() > saveShare*c.took.Load() {
		c.rescued.Store(now)
		_ = c.save() // the caller has an error to return already
	}
}

// save writes the files, if there is anything new.
func (c *Collector) save() error {
	c.saving.Lock()
	defer c.saving.Unlock()
	c.mu.Lock()
	updates, ranks := c.updates, slices.DeleteFunc(slices.Clone(c.ranks), func(u *update) bool { return u == nil })
	c.mu.Unlock()
	if updates == c.saved {
		return nil
	}
	began := time.Now()
	err := c.output.write(len(c.ranks), ranks)
	c.took.Store(int64(time.Since(began)))
	if err == nil {
		c.saved = updates
	}
	return err
}
