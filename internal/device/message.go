package device

import (
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
)

// startMessage gives a send or receive its place among the others. NCCL's messages have no tags, so the engine does all matching.
// An eager or buffered send, which must end without a receive, is held until it has been copied to the host.
// Any other goes by rendezvous.
func (ex *execution) startMessage(t call.Task) {
	c, h := ex.Call, &ex.handoff
	c.Extra, h.Phase = &call.Extra{Handoff: h}, call.Offered
	eager := len(c.Src) <= t.EagerLimit() && c.Mode != call.Synchronous
	if c.Kind == call.Send && c.Peer != call.NoPeer && (eager || c.Mode == call.Buffered || ex.copyFirst != nil) {
		h.Phase = call.Held
		if c.Mode != call.Buffered { // which has a copy of its own
			c.Src = t.Memory(len(c.Src))
			h.Copy = c.Src
		}
	}
	t.Start(c, nil)
}

// message moves the data. A long message between two devices goes by IPC within a host, and otherwise through pinned memory.
// Any other is copied whole on the host.
func (ex *execution) message() error {
	c, h := &ex.Call, &ex.handoff
	if h.Phase == call.Held {
		err := ex.copyOut(h.Copy)
		ex.finish()
		if err != nil {
			return err
		}
		return ex.Release(h)
	}
	if err := ex.Wait(); err != nil || c.Peer == call.NoPeer {
		return err
	}
	if ex.copyFirst != nil {
		ex.copyFirst.Wait()
	}
	if err := ex.Err(); err != nil { // a send that failed has not copied the buffer
		return err
	}
	switch {
	case c.Kind == call.Send && h.Direct:
		h.Peer = c.Peer
		return ex.sendToDevice()
	case c.Kind == call.Send:
		return ex.sendToHost()
	case h.Direct:
		return ex.receiveFromDevice(c.Dst[:h.Bytes])
	case len(h.Copy) == 0:
		return nil
	}
	if err := ex.awaitStreams(); err != nil {
		return err
	}
	return ex.device.upload(ex, c.Dst[:len(h.Copy)], h.Copy, ex.Moved)
}

// sendToHost sends the data of a rendezvous whose receive is on the host.
func (ex *execution) sendToHost() error {
	c := ex.Call
	if ex.device.GPU != nil {
		if !call.FitsInMemory(int64(len(c.Src))) {
			return call.Invalid("this host cannot hold a copy of %d bytes; receive them into a device buffer, or send less at a time", len(c.Src))
		}
		c.Src = make([]byte, len(c.Src))
		if err := ex.copyOut(c.Src); err != nil {
			return err
		}
	}
	c.Extra = &call.Extra{Handoff: &call.Handoff{Phase: call.Accepted, Offer: ex.handoff.Offer}}
	return ex.Do(c)
}

// send and recv carry side messages between two devices whose messages have matched.
func (ex *execution) send(data []byte) error { return ex.side(call.Call{Kind: call.Send, Src: data}) }
func (ex *execution) recv(buf []byte) error  { return ex.side(call.Call{Kind: call.Recv, Dst: buf}) }

func (ex *execution) side(c call.Call) error {
	// Each end numbers its own RTSs, so the tag also says whose this was.
	tag := ex.handoff.Offer << 1
	if c.Kind != ex.Call.Kind {
		tag++
	}
	c.Peer, c.Tag, c.Elem, c.Extra = ex.handoff.Peer, int(tag&call.MaxTag), element.Byte, &call.Extra{Handoff: &call.Handoff{Phase: call.Side}}
	return ex.Do(c)
}

func (ex *execution) copyOut(memory []byte) error {
	if err := ex.awaitStreams(); err != nil || len(memory) == 0 {
		return err
	}
	return ex.device.download(ex, memory, ex.Call.Src, ex.Moved)
}

// The protocol of a long message between two devices follows. Neither end takes staging buffers until both programs'
// streams are done, and the receiver takes its buffers first. So nobody holds them while waiting for more than a copy.
//
//	sender:   ready, and whether it could use IPC
//	receiver: ready, and whether both could
//	if so, sender: an export handle, or none; receiver: whether it has mapped that
//	by IPC, for each piece, sender: it is in a chunk; receiver: that chunk is free
//	else, sender: each piece

func (ex *execution) mayUseIPC() bool { return ex.device.GPU != nil && ex.device.Requested != Staged }

func (ex *execution) sendToDevice() error {
	byIPC := ex.mayUseIPC() && ex.comm.Host(ex.Call.Peer) == ex.comm.Host(ex.Rank)
	if err := ex.awaitStreams(); err != nil {
		return err
	}
	if err := ex.ask(bytesOf(&byIPC), &byIPC); err != nil {
		return err
	}
	return ex.device.withStaging(forSends, ex, func(sb *stagingBuffers) error {
		if byIPC {
			handle := sb.exportChunks()
			if err := ex.ask(bytesOf(&handle), &byIPC); err != nil {
				return err
			}
		}
		if byIPC {
			return ex.sendChunks(sb)
		}
		return sb.downloadPieces(ex.Call.Src, func(_ int, data []byte) error { return ex.send(data) })
	})
}

func (ex *execution) ask(question []byte, answer *bool) error {
	if err := ex.send(question); err != nil {
		return err
	}
	return ex.recv(bytesOf(answer))
}

func (ex *execution) receiveFromDevice(dst []byte) error {
	var byIPC bool
	if err := ex.recv(bytesOf(&byIPC)); err != nil {
		return err
	}
	if err := ex.awaitStreams(); err != nil {
		return err
	}
	return ex.device.withStaging(forReceives, ex, func(sb *stagingBuffers) error {
		byIPC = byIPC && ex.mayUseIPC()
		var chunks *mapping
		err := ex.send(bytesOf(&byIPC))
		if err == nil && byIPC {
			chunks, err = ex.mapChunks()
			defer chunks.release()
		}
		switch {
		case err != nil:
			return err
		case chunks != nil:
			return ex.receiveChunks(sb, dst, chunks.memory)
		}
		return sb.uploadPieces(dst, func(_ int, room []byte) error { return ex.recv(room) })
	})
}

// A message that goes by IPC passes through two chunks of the sender's device memory. The sender fills one while the
// receiver reads the other. The program's own memory is never exported: it could be freed while a peer has it mapped.

// exportChunks returns the zero handle if the chunks cannot be allocated or exported.
func (sb *stagingBuffers) exportChunks() exportHandle {
	if d := sb.device; sb.chunks == nil {
		p, err := d.GPU.Alloc(2 * d.Chunk)
		if err != nil {
			return exportHandle{}
		}
		if sb.chunks, err = d.export(memoryAt(p, 2*d.Chunk)); err != nil {
			_ = d.GPU.Free(p) // the next copy reports a failed device
			return exportHandle{}
		}
	}
	return sb.chunks.handle
}

// mapChunks receives the sender's handle and answers whether it could be mapped. It returns nil if the message must go through the host.
func (ex *execution) mapChunks() (chunks *mapping, err error) {
	var handle exportHandle
	if err := ex.recv(bytesOf(&handle)); err != nil {
		return nil, err
	}
	if handle != (exportHandle{}) {
		chunks, _ = ex.device.open(ex, handle) // after any error, the message goes through the host
	}
	mapped := chunks != nil
	return chunks, ex.send(bytesOf(&mapped))
}

func (ex *execution) sendChunks(sb *stagingBuffers) (err error) {
	length := ex.device.Chunk
	n := pieces(len(ex.Call.Src), length)
	for i := 0; i < n+2 && err == nil; i++ {
		if i >= 2 {
			err = ex.recv(nil)
		}
		if i < n && err == nil {
			sb.down.copy(piece(sb.chunks.memory, i%2, length), piece(ex.Call.Src, i, length))
			if err = sb.down.wait(); err == nil {
				err = ex.send(nil)
			}
		}
	}
	if err != nil {
		// The receiver may still be reading, and must not find another message there.
		sb.chunks.retire()
		sb.chunks = nil
	}
	return err
}

func (ex *execution) receiveChunks(sb *stagingBuffers, dst, chunks []byte) (err error) {
	length := len(chunks) / 2
	for i := 0; i < pieces(len(dst), length) && err == nil; i++ {
		if err = ex.recv(nil); err != nil {
			break
		}
		room := piece(dst, i, length)
		sb.up.copy(room, piece(chunks, i%2, length)[:len(room)])
		if err = sb.up.wait(); err == nil {
			err = ex.send(nil)
		}
	}
	return err
}
