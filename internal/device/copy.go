package device

import (
	"context"
	"fmt"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
)

// Upload copies from the host. The lengths must be equal.
func Upload(ctx context.Context, elem *element.Type, dst Region, src []byte) error {
	return copying(ctx, elem, []Region{dst}, len(dst.memory), len(src), func(d *Device) error { return d.upload(ctx, dst.memory, src, func() {}) })
}

// Download copies to the host. The lengths must be equal.
func Download(ctx context.Context, elem *element.Type, dst []byte, src Region) error {
	return copying(ctx, elem, []Region{src}, len(dst), len(src.memory), func(d *Device) error { return d.download(ctx, dst, src.memory, func() {}) })
}

// Copy copies on the device. The lengths must be equal.
func Copy(ctx context.Context, elem *element.Type, dst, src Region) error {
	return copying(ctx, elem, []Region{dst, src}, len(dst.memory), len(src.memory), func(d *Device) error {
		if element.Overlap(dst.memory, src.memory) && pointerTo(dst.memory) != pointerTo(src.memory) {
			return call.Invalid("dst and src overlap; keep them apart")
		}
		return d.withStaging(forCopies, ctx, func(sb *stagingBuffers) error { sb.up.copy(dst.memory, src.memory); return nil })
	})
}

// copying checks the arguments of a copy, waits for the work in the regions' streams, and calls move.
func copying(ctx context.Context, elem *element.Type, regions []Region, dstBytes, srcBytes int, move func(*Device) error) error {
	d, err := deviceOf(regions)
	switch {
	case err != nil:
		return err
	case ctx == nil:
		return call.Invalid("the context is nil; pass context.Background()")
	case dstBytes != srcBytes:
		return call.Invalid("dst has %d elements and src has %d; slice the longer one", dstBytes/elem.Size, srcBytes/elem.Size)
	case srcBytes == 0 || ctx.Err() != nil:
		return ctx.Err()
	}
	if err := retain(regions); err != nil {
		return err
	}
	defer release(regions)
	events := d.recordEvents(regions)
	defer events.destroy()
	if err := events.await(ctx); err != nil {
		return fmt.Errorf("while waiting for the work in the buffer's stream: %w", err)
	}
	return move(d)
}

func (d *Device) upload(ctx canceler, dst, src []byte, moved func()) error {
	return d.withStaging(forCopies, ctx, func(sb *stagingBuffers) error {
		return sb.uploadPieces(dst, func(i int, room []byte) error {
			copy(room, piece(src, i, d.Staging))
			moved()
			return nil
		})
	})
}

func (d *Device) download(ctx canceler, dst, src []byte, moved func()) error {
	return d.withStaging(forCopies, ctx, func(sb *stagingBuffers) error {
		return sb.downloadPieces(src, func(i int, data []byte) error {
			copy(piece(dst, i, d.Staging), data)
			moved()
			return nil
		})
	})
}
