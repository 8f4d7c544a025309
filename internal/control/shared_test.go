package control

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/net/secure"
)

func TestASharedIDShowsNothingOfItsSecret(t *testing.T) {
	shared := func(secret string) ID {
		id, err := SharedID("node0:1", secret, secure.Always)
		require.NoError(t, err)
		return id
	}
	id, same, other := shared("secret"), shared("secret"), shared("other")
	assert.Equal(t, id, same)
	assert.Equal(t, secure.Always, id.TLS())
	assert.NotEqual(t, id.deriveKey("link"), other.deriveKey("link"))
	assert.Equal(t, id.hello(), other.hello())
	assert.Equal(t, id.String(), other.String())

	id.name = strings.Repeat("h", maxHost+1)
	_, err := id.MarshalText()
	require.ErrorContains(t, err, "give an IP address")
}

func TestSharedIDRefusesBadArguments(t *testing.T) {
	for _, addr := range []string{"", "host", "host:0", "host:65536", "host:http", ":1", "0.0.0.0:1", "a b:1", "tcp://host:1"} {
		_, err := SharedID(addr, "secret", secure.BetweenHosts)
		require.ErrorContains(t, err, fmt.Sprintf("the address %q", addr))
	}
	_, err := SharedID("host:1", "", secure.BetweenHosts)
	require.ErrorContains(t, err, "secret is empty")
}
