package device

import (
	"fmt"

	"github.com/tutti/tutti/internal/data/span"
	"github.com/tutti/tutti/internal/sched"
)

// runList runs a collective on lists of buffers as a series of plain ones. Short buffers are copied end to end into a bucket,
// so that they share one. The series depends only on the lengths, and so is the same on all ranks.
func (s *commState) runList(ex *execution, sb *stagingBuffers) error {
	whole, list := ex.Call, ex.Call.List()
	dst := list.Span(whole.Extra.DstParts, 0, list.Bytes())
	src := dst
	if whole.Collective != sched.Broadcast {
		src = list.Span(whole.Extra.SrcParts, 0, list.Bytes())
	}
	run := func(dst, src []byte) error {
		part := whole
		part.Dst, part.Src, part.Extra = dst, src, nil
		return s.dispatch(newCollective(ex, part))
	}
	room := ex.device.Chunk / whole.Elem.Size * whole.Elem.Size
	for {
		var err error
		if n := dst.Ahead(); n >= room || n == dst.Len() {
			err = run(dst.Take(n), src.Take(n))
		} else {
			n = min(room, dst.Len())
			err = sb.throughBucket(take(&dst, n), take(&src, n), whole.Writes(ex.Rank), whole.Reads(ex.Rank), run)
		}
		if err != nil || dst.Len() == 0 {
			return err
		}
	}
}

// take removes so many bytes from the start of a span.
func take(from *span.Span, bytes int) (parts [][]byte) {
	for bytes > 0 {
		part := from.Take(min(bytes, from.Ahead()))
		parts, bytes = append(parts, part), bytes-len(part)
	}
	return parts
}

func (sb *stagingBuffers) throughBucket(dst, src [][]byte, writes, reads bool, run func(dst, src []byte) error) (err error) {
	if d := sb.device; sb.bucket == nil {
		if sb.bucket, err = d.alloc(d.Chunk); err != nil {
			return fmt.Errorf("cannot allocate %d bytes for the short buffers of a list: %w", d.Chunk, err)
		}
	}
	filled, packed := pack(sb.bucket, dst, 0, len(sb.bucket))
	for i := 0; reads && i < len(src); i++ {
		sb.down.copy(packed[i], src[i])
	}
	if err := sb.down.wait(); err != nil {
		return err
	}
	if err := run(filled, filled); err != nil {
		return err
	}
	for i := 0; writes && i < len(dst); i++ {
		sb.down.copy(dst[i], packed[i])
	}
	return sb.down.wait()
}
