package device

// A message that goes by IPC passes through two parcels of the sender's, of which it fills one while the receiver
// empties the other. The program's own memory is never exported: it could be freed while a peer has it mapped.

// parcelTicket returns none if there is no room for parcels, or no way to export them.
func (k *kit) parcelTicket() ticket {
	if d := k.device; k.parcels == nil {
		p, err := d.GPU.Alloc(2 * d.Parcel)
		if err != nil {
			return ticket{}
		}
		if k.parcels, err = d.export(memoryAt(p, 2*d.Parcel)); err != nil {
			_ = d.GPU.Free(p) // a failed device will say so at the next copy
			return ticket{}
		}
	}
	return k.parcels.ticket
}

// mapParcels answers the sender's ticket, and returns nil if the message must go through the host.
func (w work) mapParcels() (parcels *mapping, err error) {
	var offered ticket
	if err := w.Hear(bytesOf(&offered)); err != nil {
		return nil, err
	}
	if offered != (ticket{}) {
		parcels, _ = w.device.open(w, offered) // the host is the way round any error
	}
	mapped := parcels != nil
	return parcels, w.Say(bytesOf(&mapped))
}

func (w work) sendParcels(k *kit) (err error) {
	length := w.device.Parcel
	n := pieces(len(w.Call.Src), length)
	for i := 0; i < n+2 && err == nil; i++ {
		if i >= 2 {
			err = w.Hear(nil)
		}
		if i < n && err == nil {
			k.down.copy(piece(k.parcels.memory, i%2, length), piece(w.Call.Src, i, length))
			if err = k.down.wait(); err == nil {
				err = w.Say(nil)
			}
		}
	}
	if err != nil {
		// The receiver may still be reading, and must not find another message there.
		k.parcels.retire()
		k.parcels = nil
	}
	return err
}

func (w work) receiveParcels(k *kit, dst, parcels []byte) (err error) {
	length := len(parcels) / 2
	for i := 0; i < pieces(len(dst), length) && err == nil; i++ {
		if err = w.Hear(nil); err != nil {
			break
		}
		room := piece(dst, i, length)
		k.up.copy(room, piece(parcels, i%2, length)[:len(room)])
		if err = k.up.wait(); err == nil {
			err = w.Say(nil)
		}
	}
	return err
}
