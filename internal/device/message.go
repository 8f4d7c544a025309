package device

import (
	"github.com/tutti/tutti/internal/engine"
)

// message runs a send or receive. NCCL's have no tags, so the engine matches them all. A long one between two devices
// then goes by IPC on one host, and else through pinned memory. Any other goes as one copy on the host.
func (w work) message() error {
	d, src := w.device, w.Call.Src
	if memory, ok := w.Unfilled(); ok {
		if err := w.copyOut(memory); err != nil {
			return err
		}
		return w.Filled()
	}
	switch match, err := w.AwaitMatch(); {
	case err != nil:
		return err
	case match.Met && w.Call.Kind == engine.Send:
		return w.sendToDevice(match.Peer)
	case match.Met:
		return w.receiveFromDevice(w.Call.Dst[:match.Bytes])
	case match.Wanted && d.GPU == nil:
		return w.Stream(src)
	case match.Wanted && !engine.FitsInMemory(int64(len(src))):
		return engine.TooMuch(int64(len(src)))
	case match.Wanted:
		memory := make([]byte, len(src))
		if err := w.copyOut(memory); err != nil {
			return err
		}
		return w.Stream(memory)
	case len(match.Copy) > 0:
		if err := w.awaitProgram(); err != nil {
			return err
		}
		return d.upload(w, w.Call.Dst[:len(match.Copy)], match.Copy, w.Moved)
	}
	return nil
}

func (w work) copyOut(memory []byte) error {
	if err := w.awaitProgram(); err != nil || len(memory) == 0 {
		return err
	}
	return w.device.download(w, memory, w.Call.Src, w.Moved)
}

// The two ends of a long message talk as follows. Neither takes a kit before the other's program is out of the way,
// and the receiver takes its own first, so nobody holds one while waiting for more than a copy.
//
//	sender:   ready, and whether it could use IPC
//	receiver: ready, and whether both could
//	if so, sender: a ticket, or none; receiver: whether it has mapped that
//	by IPC, for each piece, sender: it is in a parcel; receiver: that parcel is free
//	else, sender: each piece

func (w work) mayUseIPC() bool { return w.device.GPU != nil && w.device.Wish != Staged }

func (w work) sendToDevice(peer int) error {
	byIPC := w.mayUseIPC() && hostOf(w.Team, peer) == hostOf(w.Team, w.Team.Rank)
	if err := w.awaitProgram(); err != nil {
		return err
	}
	if err := w.ask(bytesOf(&byIPC), &byIPC); err != nil {
		return err
	}
	return w.device.withKit(forSends, w, func(k *kit) error {
		if byIPC {
			offered := k.parcelTicket()
			if err := w.ask(bytesOf(&offered), &byIPC); err != nil {
				return err
			}
		}
		if byIPC {
			return w.sendParcels(k)
		}
		return k.drain(w.Call.Src, func(_ int, data []byte) error { return w.Say(data) })
	})
}

func (w work) ask(question []byte, answer *bool) error {
	if err := w.Say(question); err != nil {
		return err
	}
	return w.Hear(bytesOf(answer))
}

func (w work) receiveFromDevice(dst []byte) error {
	var byIPC bool
	if err := w.Hear(bytesOf(&byIPC)); err != nil {
		return err
	}
	if err := w.awaitProgram(); err != nil {
		return err
	}
	return w.device.withKit(forReceives, w, func(k *kit) error {
		byIPC = byIPC && w.mayUseIPC()
		var parcels *mapping
		err := w.Say(bytesOf(&byIPC))
		if err == nil && byIPC {
			parcels, err = w.mapParcels()
			defer parcels.release()
		}
		switch {
		case err != nil:
			return err
		case parcels != nil:
			return w.receiveParcels(k, dst, parcels.memory)
		}
		return k.fill(dst, func(_ int, room []byte) error { return w.Hear(room) })
	})
}
