package job

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/transport"
)

// Every rank reads every card, so the form is one that reads quickly: the fields in order, with numbers as varints
// and a length before each text and list.

func (c card) encode() []byte {
	var data []byte
	number := func(n int) { data = binary.AppendVarint(data, int64(n)) }
	texts := func(texts ...string) {
		for _, text := range texts {
			number(len(text))
			data = append(data, text...)
		}
	}
	truth := func(b bool) {
		data = append(data, 0)
		if b {
			data[len(data)-1] = 1
		}
	}
	texts(c.Machine, c.Network, string(c.CPUs), c.Standby)
	number(len(c.Addresses))
	for _, a := range c.Addresses {
		texts(a.Transport, a.Addr, a.Label)
		truth(a.SharedMemory)
	}
	number(len(c.Advertised.Hosts))
	texts(c.Advertised.Hosts...)
	number(c.Advertised.Shift)
	truth(c.Advertised.Mapped)
	truth(c.Relays)
	truth(c.Compress)
	truth(c.BigEndian)
	number(int(min(c.Pulse.Silence.Milliseconds(), math.MaxInt32)))
	texts(string(c.Pulse.Process[:]))
	texts(c.Refusal)
	number(c.TuningBytes)
	truth(c.Profile)
	truth(c.Timeline)
	return data
}

func decodeCard(data []byte) (c card, ok bool) {
	r := cardReader{data: data, all: string(data)}
	c.Machine, c.Network, c.CPUs, c.Standby = r.text(), r.text(), []byte(r.text()), r.text()
	for range r.length() {
		c.Addresses = append(c.Addresses, mesh.Address{Transport: r.text(), Addr: r.text(), Traits: transport.Traits{Label: r.text(), SharedMemory: r.number() != 0}})
	}
	for range r.length() {
		c.Advertised.Hosts = append(c.Advertised.Hosts, r.text())
	}
	c.Advertised.Shift, c.Advertised.Mapped, c.Relays, c.Compress = r.number(), r.number() != 0, r.number() != 0, r.number() != 0
	c.BigEndian, c.Pulse.Silence = r.number() != 0, time.Duration(r.number())*time.Millisecond
	copy(c.Pulse.Process[:], r.text())
	c.orders = orders{r.text(), r.number(), r.number() != 0, r.number() != 0}
	return c, !r.failed && r.at == len(data) && c.TuningBytes >= 0
}

// A cardReader gives zeros once it has failed. Its texts are parts of one string.
type cardReader struct {
	data   []byte
	all    string
	at     int
	failed bool
}

func (r *cardReader) number() int {
	n, size := binary.Varint(r.data[r.at:])
	r.failed = r.failed || size <= 0
	if r.failed {
		return 0
	}
	r.at += size
	return int(n)
}

func (r *cardReader) length() int {
	n := r.number()
	r.failed = r.failed || n < 0 || n > len(r.data)-r.at
	if r.failed {
		return 0
	}
	return n
}

func (r *cardReader) text() string {
	n := r.length()
	r.at += n
	return r.all[r.at-n : r.at]
}
