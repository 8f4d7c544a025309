package device

import (
	"cmp"
	"errors"
	"fmt"
)

// stagingBuffers are the memory and streams of one transfer, which uses them alone. Making them is slow, so they are pooled.
type stagingBuffers struct {
	device   *Device
	down, up *queue
	pinned   []byte
	chunks   *export // nil until a peer reads a message on the device
	bucket   []byte  // on the device; nil until a list has short buffers
}

// A purpose is a use of staging buffers. Each has its own limit, so transfers that wait for peers cannot starve the others.
type purpose int

const (
	forCopies purpose = iota
	forSends
	forReceives
	forCollectives // unlimited, as each commState runs one at a time

	stagingPerPurpose = 4
)

// withStaging lends staging buffers to f, and returns when all that f has queued is done.
func (d *Device) withStaging(why purpose, ctx canceler, f func(*stagingBuffers) error) error {
	if why != forCollectives {
		select {
		case d.inUse[why] <- struct{}{}:
			defer func() { <-d.inUse[why] }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	sb, err := d.takeStaging()
	if err != nil {
		return err
	}
	err = cmp.Or(f(sb), sb.down.wait(), sb.up.wait())
	d.mu.Lock()
	defer d.mu.Unlock()
	d.idleStaging = append(d.idleStaging, sb)
	return err
}

func (d *Device) takeStaging() (sb *stagingBuffers, err error) {
	d.mu.Lock()
	if last := len(d.idleStaging) - 1; last >= 0 {
		sb, d.idleStaging = d.idleStaging[last], d.idleStaging[:last]
	}
	d.mu.Unlock()
	if sb != nil {
		return sb, nil
	}
	sb = &stagingBuffers{device: d}
	if sb.down, err = newQueue(d.GPU); err == nil {
		sb.up, err = newQueue(d.GPU)
	}
	if err != nil {
		_ = sb.close() // the first error says more
		return nil, err
	}
	return sb, nil
}

// pinnedBuffers returns n buffers of that size. Both queues must be empty.
func (sb *stagingBuffers) pinnedBuffers(n, bytes int) (_ [][]byte, err error) {
	switch gpu := sb.device.GPU; {
	case len(sb.pinned) >= n*bytes:
	case gpu == nil:
		sb.pinned = make([]byte, n*bytes)
	default:
		if err := sb.unpin(); err != nil {
			return nil, err
		}
		if sb.pinned, err = gpu.AllocPinned(n * bytes); err != nil {
			return nil, fmt.Errorf("cannot pin %d bytes of host memory: %w", n*bytes, failed(err))
		}
	}
	return cut(sb.pinned, n, bytes), nil
}

func (sb *stagingBuffers) unpin() error {
	pinned := sb.pinned
	sb.pinned = nil
	if pinned == nil || sb.device.GPU == nil {
		return nil
	}
	return failed(sb.device.GPU.FreePinned(pinned))
}

func (sb *stagingBuffers) close() error {
	sb.chunks.retire()
	return errors.Join(sb.device.free(sb.bucket), sb.unpin(), sb.down.close(), sb.up.close())
}

func (d *Device) closeStaging() (err error) {
	for _, sb := range d.idleStaging {
		err = cmp.Or(err, sb.close())
	}
	d.idleStaging = nil
	return err
}

// piece cuts memory into pieces of that length and returns the i-th. The last may be shorter, and later ones are empty.
func piece(memory []byte, i, length int) []byte {
	return memory[min(i*length, len(memory)):min((i+1)*length, len(memory))]
}

// pieces returns the number of pieces. It is at least 1, so that the ranks of an empty collective still synchronize.
func pieces(bytes, length int) int { return (max(bytes, 1)-1)/length + 1 }

// downloadPieces calls take with each piece of src in host memory, while the next piece is downloaded.
func (sb *stagingBuffers) downloadPieces(src []byte, take func(i int, data []byte) error) error {
	length := sb.device.Staging
	n := pieces(len(src), length)
	if sb.device.GPU == nil {
		return inPlace(src, n, length, take)
	}
	pinned, err := sb.pinnedBuffers(2, length)
	if err != nil {
		return err
	}
	sb.down.download(pinned[0], piece(src, 0, length))
	for i := 0; i < n && err == nil; i++ {
		if err = sb.down.wait(); err == nil {
			sb.down.download(pinned[(i+1)%2], piece(src, i+1, length))
			err = take(i, pinned[i%2][:len(piece(src, i, length))])
		}
	}
	return err
}

// uploadPieces has give write each piece of dst in host memory, while the previous piece is uploaded.
func (sb *stagingBuffers) uploadPieces(dst []byte, give func(i int, room []byte) error) error {
	length := sb.device.Staging
	n := pieces(len(dst), length)
	if sb.device.GPU == nil {
		return inPlace(dst, n, length, give)
	}
	pinned, err := sb.pinnedBuffers(2, length)
	for i := 0; i < n && err == nil; i++ {
		room := pinned[i%2][:len(piece(dst, i, length))]
		if err = cmp.Or(give(i, room), sb.up.wait()); err == nil {
			sb.up.upload(piece(dst, i, length), room)
		}
	}
	return err
}

func inPlace(memory []byte, n, length int, use func(i int, data []byte) error) (err error) {
	for i := 0; i < n && err == nil; i++ {
		err = use(i, piece(memory, i, length))
	}
	return err
}
