package job

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/netaddr"
)

var shmEndpoint, tcpEndpoint = mesh.Address{Transport: "mine", SharedMemory: true}, mesh.Address{Transport: "tcp"}

func TestAHostIsOneNetworkOfOneMachine(t *testing.T) {
	shm, tcp := []mesh.Address{shmEndpoint, tcpEndpoint}, []mesh.Address{tcpEndpoint}
	assert.Equal(t, []engine.Place{{Host: 0, Memory: true}, {Host: 1, Memory: true}, {Host: 0}, {Host: 3, Memory: true}, {Host: 1, Memory: true}},
		rankTable{
			{Machine: "a", Network: "1", Endpoints: shm},
			{Machine: "b", Network: "1", Endpoints: shm},
			{Machine: "a", Network: "1", Endpoints: tcp},
			{Machine: "a", Network: "2", Endpoints: shm},
			{Machine: "b", Network: "1", Endpoints: shm},
		}.places())
}

func TestRanksAreOversubscribedByCPUsOrByQuota(t *testing.T) {
	type quotas = map[uint64]float64
	on := func(machine string, q quotas) rankInfo {
		return rankInfo{Machine: machine, CPUs: []byte{0xff, 0xff}, Quotas: q}
	}
	times := func(n int, q quotas) rankTable { return slices.Repeat(rankTable{on("a", q)}, n) }
	pinned := func(mask byte) rankInfo { return rankInfo{Machine: "p", CPUs: []byte{mask}, Quotas: quotas{1: 8}} }
	for name, c := range map[string]struct {
		table rankTable
		want  string // an x for each rank that is oversubscribed
	}{
		"no quota":                 {times(8, nil), "........"},
		"pinned apart":             {rankTable{pinned(1), pinned(2)}, ".."},
		"too few CPUs":             {rankTable{pinned(1), pinned(1), on("a", nil)}, "xx."},
		"8 ranks on a quota of 2":  {times(8, quotas{1: 2}), "xxxxxxxx"},
		"just enough":              {times(2, quotas{1: 2}), ".."},
		"a fraction short":         {times(2, quotas{1: 1.9}), "xx"},
		"less than one CPU":        {times(1, quotas{1: 0.5}), "x"},
		"a container each":         {rankTable{on("a", quotas{1: 1}), on("a", quotas{2: 1})}, ".."},
		"one container is full":    {append(times(2, quotas{1: 1}), on("a", quotas{2: 1}), on("a", nil)), "xx.."},
		"a parent's quota":         {rankTable{on("a", quotas{1: 1, 3: 1.5}), on("a", quotas{2: 1, 3: 1.5})}, "xx"},
		"alike on another machine": {rankTable{on("a", quotas{1: 1}), on("b", quotas{1: 1})}, ".."},
	} {
		for rank := range c.table {
			here, anywhere := c.table.oversubscribed(rank)
			assert.Equal(t, c.want[rank] == 'x', here, "%s: rank %d", name, rank)
			assert.Equal(t, strings.Contains(c.want, "x"), anywhere, "%s: rank %d", name, rank)
		}
	}
}

// longestEntry has every field, with the longest addresses and refusal, of bytes that are not text.
var longestEntry = rankInfo{
	Machine: "a", Network: "1", CPUs: make([]byte, 128), Process: heartbeat.Process{1, 2}, Silence: time.Minute,
	Quotas: map[uint64]float64{1 << 40: 1.0 / 3, 1<<40 + 1: 2.5, 1<<40 + 2: 64},
	Endpoints: []mesh.Address{
		{Transport: "shm", Addr: make([]byte, 256), SharedMemory: true}, {Transport: "tcp", Addr: slices.Repeat([]byte{0xff}, 256), Multiplexed: true},
	},
	Standby: "[::]:2", Advertised: netaddr.Advertised{Hosts: []string{"", "b"}, Shift: -300, Mapped: true},
	Relays: true, Compress: true, BigEndian: true, Rejoins: true,
	Settings: jobSettings{control.RawString(strings.Repeat("\x01", maxRefusal)), 7, true, true},
}

func TestAnEntryIsReadWholeOrNotAtAll(t *testing.T) {
	encoded := control.Encode(longestEntry)
	assert.LessOrEqual(t, len(encoded), control.MaxCard)
	table, err := decodeRankTable([][]byte{encoded})
	require.NoError(t, err)
	assert.Equal(t, rankTable{longestEntry}, table)
	for length := range encoded {
		_, err = decodeRankTable([][]byte{encoded[:length]})
		require.ErrorIs(t, err, call.ErrMismatch, length)
	}
	for _, bad := range []string{string(encoded) + "\x00", `{"Settings":{"TuningBytes":-1}}`, `{"Process":"AAAA"}`} {
		_, err = decodeRankTable([][]byte{encoded, []byte(bad)})
		require.ErrorContains(t, err, "rank 1's entry in the rank table is unreadable")
	}
}

func FuzzDecodeRankTable(f *testing.F) {
	f.Add(control.Encode(longestEntry))
	f.Fuzz(func(t *testing.T, data []byte) {
		if table, err := decodeRankTable([][]byte{data}); err == nil {
			again, err := decodeRankTable([][]byte{control.Encode(table[0])})
			require.NoError(t, err)
			assert.Equal(t, table[0].Endpoints, again[0].Endpoints)
			assert.Equal(t, table[0].Settings, again[0].Settings)
		}
	})
}

// typicalEntries are those of a job with the default transports, and 64 ranks on each host.
func typicalEntries(size int) (entries [][]byte) {
	var info rankInfo
	for rank := range size {
		host := fmt.Sprintf("10.1.%d.%d", rank/64/256, rank/64%256)
		if rank%64 == 0 {
			info = rankInfo{Machine: rand.Text() + rand.Text()[:10], Network: "net:[4026531840]", Silence: time.Minute}
			rand.Read(info.Process[:])
		}
		binary.BigEndian.PutUint32(info.Process[len(info.Process)-4:], uint32(100_000+rank))
		info.CPUs, info.Standby = binary.BigEndian.AppendUint64(nil, 1<<(rank%64)), fmt.Sprint(host, ":", 32768+rank*6007%28000)
		info.Endpoints = []mesh.Address{
			{Transport: "shm", Addr: []byte("@tutti-" + rand.Text()), SharedMemory: true},
			{Transport: "tcp", Addr: []byte(fmt.Sprint(host, ":", 32768+rank*7919%28000))},
		}
		entries = append(entries, control.Encode(info))
	}
	return entries
}

func TestTheTableOfALargeJobIsSmall(t *testing.T) {
	entries := typicalEntries(4096)
	sent := len(control.Encode(s2.Encode(nil, slices.Concat(entries...)))) // as the service sends them
	t.Logf("an entry has %d bytes, and the table is sent in %d", len(entries[4095]), sent)
	assert.Less(t, len(entries[4095]), 400)
	assert.Less(t, sent, 512<<10)
}

func TestSharedMemoryDoesNotCrossHosts(t *testing.T) {
	shm := []mesh.Address{shmEndpoint}
	require.NoError(t, rankTable{{Machine: "a", Endpoints: shm}, {Machine: "a", Endpoints: shm}}.checkReach(0))
	require.ErrorContains(t, rankTable{{Machine: "a", Endpoints: shm}, {Machine: "b", Endpoints: shm}}.checkReach(0),
		"rank 0 has transports [mine] and rank 1 has [mine]; give them one in common that crosses between hosts")
}

func TestRanksWithDifferentByteOrdersAreRefused(t *testing.T) {
	table := rankTable{describeProcess(), describeProcess(), describeProcess()}
	require.NoError(t, table.checkByteOrder())
	odd := table[2]
	odd.BigEndian = !odd.BigEndian
	decoded, err := decodeRankTable([][]byte{control.Encode(odd)})
	require.NoError(t, err)
	require.ErrorContains(t, append(table[:2], decoded...).checkByteOrder(), "ranks 0 and 2 have different byte orders")
}

func TestRanksThatOutnumberTheirCPUsAreDealtOutToThem(t *testing.T) {
	on := func(machine string, mask byte) rankInfo { return rankInfo{Machine: machine, CPUs: []byte{mask}} }
	table := rankTable{on("a", 0b1010), on("b", 0b1010), on("a", 0b1010), on("a", 1), on("a", 1), on("a", 0b1010), on("b", 0b1010)}
	for rank, want := range []*int{new(1), nil, new(3), nil, nil, new(1), nil} {
		assert.Equal(t, want, table.home(rank), "rank %d", rank)
	}
}
