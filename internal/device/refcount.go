package device

import "github.com/tutti/tutti/internal/engine/call"

// usable says why the block cannot be used, if so. The caller holds the device's lock.
func (b *block) usable() error {
	switch {
	case b.freed:
		return call.Invalid("the device buffer has been freed; free it only after its last use")
	case b.device.closed:
		return call.Invalid("the Device is closed, and its buffers are freed; close it only after their last use")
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

// deviceOf checks that the regions are usable and on one device, and returns that. It is nil if all are zero values.
func deviceOf(regions []Region) (d *Device, err error) {
	for _, r := range regions {
		switch err := r.check(); {
		case err != nil:
			return nil, err
		case r.block == nil:
		case d != nil && d != r.block.device:
			return nil, call.Invalid("the buffers belong to different Devices; allocate all on one")
		default:
			d = r.block.device
		}
	}
	return d, nil
}

// retain keeps regions from being freed, and their device from being closed, until release.
func retain(regions []Region) error {
	for i, r := range regions {
		if err := r.retain(); err != nil {
			release(regions[:i])
			return err
		}
	}
	return nil
}

func (r Region) retain() error {
	b := r.block
	if r.Err != nil || b == nil {
		return r.Err
	}
	b.device.mu.Lock()
	err := b.usable()
	if err == nil {
		b.refs++
		b.device.refs++
	}
	b.device.mu.Unlock()
	if err != nil || !b.wrapped || len(r.memory) == 0 {
		return err
	}
	// The library that owns wrapped memory may have freed it without telling us.
	if _, err := b.device.locate(pointerTo(r.memory), len(r.memory)); err != nil {
		b.release()
		return call.Invalid("the wrapped memory has been freed by its owner: %v", err)
	}
	return nil
}

func release(regions []Region) {
	for _, r := range regions {
		if r.block != nil {
			r.block.release()
		}
	}
}

func (b *block) release() {
	b.device.mu.Lock()
	defer b.device.mu.Unlock()
	b.refs--
	b.device.refs--
}
