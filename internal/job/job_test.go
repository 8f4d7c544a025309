package job

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/transport"
)

func TestAHostIsOneNetworkOfOneMachine(t *testing.T) {
	shm, tcp := []mesh.Address{{Transport: "shm", Traits: transport.Traits{SharedMemory: true}}, {Transport: "tcp"}}, []mesh.Address{{Transport: "tcp"}}
	assert.Equal(t, []engine.Place{{Host: 0, Memory: true}, {Host: 1, Memory: true}, {Host: 0}, {Host: 3, Memory: true}, {Host: 1, Memory: true}},
		placesOf([]card{
			{Machine: "a", Network: "1", Addresses: shm},
			{Machine: "b", Network: "1", Addresses: shm},
			{Machine: "a", Network: "1", Addresses: tcp},
			{Machine: "a", Network: "2", Addresses: shm},
			{Machine: "b", Network: "1", Addresses: shm},
		}))
}

var fullCard = card{
	Machine: "a", Network: "1", CPUs: []byte{3}, Addresses: []mesh.Address{{Transport: "shm", Addr: "\x00"}, {Transport: "tcp", Addr: "[::]:1"}},
	Standby: "[::]:2", Advertised: netaddr.Advertised{Hosts: []string{"", "b"}, Shift: -300, Mapped: true}, Relays: true, Compress: true,
}

func TestACardIsReadWholeOrNotAtAll(t *testing.T) {
	encoded := fullCard.encode()
	decoded, ok := decodeCard(encoded)
	assert.True(t, ok)
	assert.Equal(t, fullCard, decoded)
	for length := range encoded {
		_, ok = decodeCard(encoded[:length])
		assert.False(t, ok, length)
	}
	_, ok = decodeCard(append(encoded, 0))
	assert.False(t, ok)
}

func FuzzDecodeCard(f *testing.F) {
	f.Add(fullCard.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, ok := decodeCard(data); ok {
			again, _ := decodeCard(c.encode())
			assert.Equal(t, c, again)
		}
	})
}

func TestSharedMemoryDoesNotCrossHosts(t *testing.T) {
	shm := []mesh.Address{{Transport: "shm", Traits: transport.Traits{SharedMemory: true}}}
	require.NoError(t, checkReach([]card{{Machine: "a", Addresses: shm}, {Machine: "a", Addresses: shm}}, 0))
	require.ErrorContains(t, checkReach([]card{{Machine: "a", Addresses: shm}, {Machine: "b", Addresses: shm}}, 0), "that crosses between hosts")
}

func TestRanksWithDifferentByteOrdersAreRefused(t *testing.T) {
	cards := []card{newCard(), newCard(), newCard()}
	require.NoError(t, checkByteOrder(cards))
	cards[2].BigEndian = !cards[2].BigEndian
	cards[2], _ = decodeCard(cards[2].encode())
	require.ErrorContains(t, checkByteOrder(cards), "ranks 0 and 2 have different byte orders")
}
