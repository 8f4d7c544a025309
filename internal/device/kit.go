package device

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
)

// A kit is what one transfer between the device and the host works with. Making one is slow, so they are reused.
type kit struct {
	device   *Device
	down, up *queue
	pinned   []byte
	parcels  *export // nil until a peer reads a message on the device
}

// A purpose has a limit of its own, so that those which wait for peers cannot starve each other.
type purpose int

const (
	forCopies purpose = iota
	forSends
	forReceives
	forCollectives // which have no limit, as a communicator runs one at a time

	kitsPerPurpose = 4
)

type kits struct {
	inUse [forCollectives]chan struct{}
	mu    sync.Mutex
	idle  []*kit
}

func (ks *kits) init() {
	for i := range ks.inUse {
		ks.inUse[i] = make(chan struct{}, kitsPerPurpose)
	}
}

// withKit lends one to f, and returns when all that f has queued is done.
func (d *Device) withKit(why purpose, p patience, f func(*kit) error) error {
	ks := &d.kits
	if why != forCollectives {
		select {
		case ks.inUse[why] <- struct{}{}:
			defer func() { <-ks.inUse[why] }()
		case <-p.Done():
			return p.Err()
		}
	}
	k, err := d.takeKit()
	if err != nil {
		return err
	}
	err = cmp.Or(f(k), k.down.wait(), k.up.wait())
	ks.mu.Lock()
	defer ks.mu.Unlock()
	ks.idle = append(ks.idle, k)
	return err
}

func (d *Device) takeKit() (k *kit, err error) {
	ks := &d.kits
	ks.mu.Lock()
	if last := len(ks.idle) - 1; last >= 0 {
		k, ks.idle = ks.idle[last], ks.idle[:last]
	}
	ks.mu.Unlock()
	if k != nil {
		return k, nil
	}
	k = &kit{device: d}
	if k.down, err = newQueue(d.GPU); err == nil {
		k.up, err = newQueue(d.GPU)
	}
	if err != nil {
		_ = k.close() // the first error says more
		return nil, err
	}
	return k, nil
}

// stages returns n pinned buffers of that size. The kit's queues must be empty.
func (k *kit) stages(n, bytes int) (stages [][]byte, err error) {
	switch gpu := k.device.GPU; {
	case len(k.pinned) >= n*bytes:
	case gpu == nil:
		k.pinned = make([]byte, n*bytes)
	default:
		if err := k.unpin(); err != nil {
			return nil, err
		}
		if k.pinned, err = gpu.AllocPinned(n * bytes); err != nil {
			return nil, fmt.Errorf("cannot pin %d bytes of host memory: %w", n*bytes, failed(err))
		}
	}
	for i := range n {
		stages = append(stages, k.pinned[i*bytes:][:bytes])
	}
	return stages, nil
}

func (k *kit) unpin() error {
	pinned := k.pinned
	k.pinned = nil
	if pinned == nil || k.device.GPU == nil {
		return nil
	}
	return failed(k.device.GPU.FreePinned(pinned))
}

func (k *kit) close() error {
	k.parcels.retire()
	return errors.Join(k.unpin(), k.down.close(), k.up.close())
}

func (ks *kits) close() (err error) {
	for _, k := range ks.idle {
		err = cmp.Or(err, k.close())
	}
	ks.idle = nil
	return err
}
