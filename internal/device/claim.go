package device

import "github.com/tutti/tutti/internal/engine"

// usable needs the device's lock.
func (b *block) usable() error {
	switch {
	case b.freed:
		return engine.Invalid("the device buffer has been freed; free it only after its last use")
	case b.device.closed:
		return engine.Invalid("the Device is closed, and its buffers are freed; close it only after their last use")
	}
	return nil
}

// check says why the region cannot be used now.
func (r Region) check() error {
	if r.Err != nil || r.block == nil {
		return r.Err
	}
	r.block.device.mu.Lock()
	defer r.block.device.mu.Unlock()
	return r.block.usable()
}

// deviceOf returns the one device of some usable regions, or nil if all are zero.
func deviceOf(regions []Region) (d *Device, err error) {
	for _, r := range regions {
		switch err := r.check(); {
		case err != nil:
			return nil, err
		case r.block == nil:
		case d != nil && d != r.block.device:
			return nil, engine.Invalid("the buffers belong to different Devices; allocate all on one")
		default:
			d = r.block.device
		}
	}
	return d, nil
}

// claim keeps regions from being freed, and their device from being closed, until release.
func claim(regions []Region) error {
	for i, r := range regions {
		if err := r.claim(); err != nil {
			release(regions[:i])
			return err
		}
	}
	return nil
}

func (r Region) claim() error {
	b := r.block
	if r.Err != nil || b == nil {
		return r.Err
	}
	b.device.mu.Lock()
	err := b.usable()
	if err == nil {
		b.claims++
		b.device.claims++
	}
	b.device.mu.Unlock()
	if err != nil || !b.wrapped || len(r.memory) == 0 {
		return err
	}
	// Its owner frees it without a word.
	if _, err := b.device.locate(pointerTo(r.memory), len(r.memory)); err != nil {
		release([]Region{r})
		return engine.Invalid("the wrapped memory has been freed by its owner: %v", err)
	}
	return nil
}

func release(regions []Region) {
	for _, r := range regions {
		if b := r.block; b != nil {
			b.device.mu.Lock()
			b.claims--
			b.device.claims--
			b.device.mu.Unlock()
		}
	}
}
