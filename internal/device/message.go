package device

import (
	"github.com/tutti/tutti/internal/engine"
)

// message runs a send or receive. NCCL's messages have no tags, so the engine does all matching. A long message between two
// devices goes by IPC within a host, and otherwise through pinned memory. Any other message is copied whole on the host.
func (ex execution) message() error {
	d, src := ex.device, ex.Call.Src
	if memory, ok := ex.Unfilled(); ok {
		if err := ex.copyOut(memory); err != nil {
			return err
		}
		return ex.Filled()
	}
	switch match, err := ex.AwaitMatch(); {
	case err != nil:
		return err
	case match.Met && ex.Call.Kind == engine.Send:
		return ex.sendToDevice(match.Peer)
	case match.Met:
		return ex.receiveFromDevice(ex.Call.Dst[:match.Bytes])
	case match.Wanted && d.GPU == nil:
		return ex.Stream(src)
	case match.Wanted && !engine.FitsInMemory(int64(len(src))):
		return engine.TooMuch(int64(len(src)))
	case match.Wanted:
		memory := make([]byte, len(src))
		if err := ex.copyOut(memory); err != nil {
			return err
		}
		return ex.Stream(memory)
	case len(match.Copy) > 0:
		if err := ex.awaitStreams(); err != nil {
			return err
		}
		return d.upload(ex, ex.Call.Dst[:len(match.Copy)], match.Copy, ex.Moved)
	}
	return nil
}

func (ex execution) copyOut(memory []byte) error {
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

func (ex execution) mayUseIPC() bool { return ex.device.GPU != nil && ex.device.Requested != Staged }

func (ex execution) sendToDevice(peer int) error {
	byIPC := ex.mayUseIPC() && hostOf(ex.Team, peer) == hostOf(ex.Team, ex.Team.Rank)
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
		return sb.downloadPieces(ex.Call.Src, func(_ int, data []byte) error { return ex.Say(data) })
	})
}

func (ex execution) ask(question []byte, answer *bool) error {
	if err := ex.Say(question); err != nil {
		return err
	}
	return ex.Hear(bytesOf(answer))
}

func (ex execution) receiveFromDevice(dst []byte) error {
	var byIPC bool
	if err := ex.Hear(bytesOf(&byIPC)); err != nil {
		return err
	}
	if err := ex.awaitStreams(); err != nil {
		return err
	}
	return ex.device.withStaging(forReceives, ex, func(sb *stagingBuffers) error {
		byIPC = byIPC && ex.mayUseIPC()
		var chunks *mapping
		err := ex.Say(bytesOf(&byIPC))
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
		return sb.uploadPieces(dst, func(_ int, room []byte) error { return ex.Hear(room) })
	})
}
