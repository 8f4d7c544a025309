package device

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
