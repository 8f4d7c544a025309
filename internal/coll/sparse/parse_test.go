package sparse

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/engine/call"
)

// collected returns what rank 1 of 5 holds after a packet in the first phase.
func collected(packet []byte) ([]message, error) {
	r := router{phase: phase{rank: 1, size: 5, radix: 2, unit: 1}, maxInline: 4}
	err := r.collect([]call.Arrival{{From: 0, Data: packet}})
	return r.held, err
}

func TestPackets(t *testing.T) {
	held, err := collected([]byte{3, 0, 2, 'h', 'i', 1, 0, 0x80, 1})
	require.NoError(t, err)
	assert.Equal(t, []message{{to: 3, size: 2, data: []byte("hi")}, {to: 1, size: 128}}, held)

	for fault, packet := range map[string][]byte{
		"no such destination": {5, 0, 0},
		"no such source":      {1, 5, 0},
		"a wrong route":       {2, 0, 0},
		"a short header":      {1, 0},
		"short data":          {1, 0, 3, 'h', 'i'},
		"a length beyond int": append(appendNumbers(nil, 1, 0), 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1),
	} {
		_, err := collected(packet)
		require.ErrorContains(t, err, "rank 0 sent a malformed message", fault)
	}
}

func FuzzPacket(f *testing.F) {
	f.Add([]byte{3, 0, 2, 'h', 'i', 1, 0, 0x80, 1})
	f.Fuzz(func(t *testing.T, packet []byte) {
		held, _ := collected(packet)
		for _, m := range held {
			require.Contains(t, []int{0, 1, 3}, m.to)
			require.True(t, m.from >= 0 && m.from < 5 && m.size >= 0 && (m.size > 4 || len(m.data) == m.size), "%+v", m)
		}
	})
}

// served applies accesses to a window of four int16 that has a fifth behind it.
func served(accesses []byte) (memory []int16, reply []byte, err error) {
	memory = []int16{1, 2, 3, 4, 5}
	f, m := fence{memory: element.Bytes(memory[:4]), elem: element.Of[int16]()}, message{from: 2, data: accesses}
	bytes, err := f.replySize(m)
	if err == nil {
		reply = make([]byte, bytes)
		err = f.apply(m, reply)
	}
	return memory, reply, err
}

func TestAccesses(t *testing.T) {
	ten := element.Bytes([]int16{10})
	memory, reply, err := served(Access{Update: kernel.Add, Fetches: true, Offset: 6, Bytes: 2}.appendTo(nil, ten))
	require.NoError(t, err)
	assert.Equal(t, []int16{1, 2, 3, 14, 5}, memory)
	assert.Equal(t, element.Bytes([]int16{4}), reply)

	for fault, a := range map[string]Access{
		"past the end":     {Update: kernel.Overwrite, Offset: 8, Bytes: 2},
		"far past the end": {Update: kernel.Keep, Offset: 2, Bytes: math.MaxInt - 1},
		"half an element":  {Update: kernel.Overwrite, Offset: 1, Bytes: 2},
		"a short operand":  {Update: kernel.Add, Bytes: 4},
		"no update":        {Bytes: 2},
		"no such update":   {Update: kernel.Keep + 1, Bytes: 2},
	} {
		memory, _, err := served(a.appendTo(nil, ten))
		require.ErrorContains(t, err, "rank 2 sent a malformed message", fault)
		assert.Equal(t, []int16{1, 2, 3, 4, 5}, memory, fault)
	}
}

func FuzzAccesses(f *testing.F) {
	for update := range kernel.Keep + 2 {
		f.Add(Access{Update: update, Fetches: true, Offset: 6, Bytes: 2}.appendTo(nil, []byte{7, 7}))
	}
	f.Fuzz(func(t *testing.T, accesses []byte) {
		before := slices.Clone(accesses)
		memory, _, _ := served(accesses)
		require.Equal(t, int16(5), memory[4])
		require.Equal(t, before, accesses)
	})
}
