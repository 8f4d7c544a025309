package job

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/mesh"
)

func TestAHostIsOneNetworkOfOneMachine(t *testing.T) {
	shm, tcp := []mesh.Address{{Transport: "shm"}, {Transport: "tcp"}}, []mesh.Address{{Transport: "tcp"}}
	assert.Equal(t, []engine.Place{{Host: 0, Memory: true}, {Host: 1, Memory: true}, {Host: 0}, {Host: 3, Memory: true}, {Host: 1, Memory: true}},
		placesOf([]card{
			{Machine: "a", Network: "1", Addresses: shm},
			{Machine: "b", Network: "1", Addresses: shm},
			{Machine: "a", Network: "1", Addresses: tcp},
			{Machine: "a", Network: "2", Addresses: shm},
			{Machine: "b", Network: "1", Addresses: shm},
		}))
}
