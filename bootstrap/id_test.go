package bootstrap

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnIDTravelsWholeAndPrintsWithoutItsSecret(t *testing.T) {
	id, err := listen(t).NewID()
	require.NoError(t, err)
	var fromText, fromBinary ID
	text, err := id.MarshalText()
	require.NoError(t, err)
	require.NoError(t, fromText.UnmarshalText(text))
	data, err := id.MarshalBinary()
	require.NoError(t, err)
	require.NoError(t, fromBinary.UnmarshalBinary(data))
	parsed, err := ParseID(id.Text())
	require.NoError(t, err)
	assert.Equal(t, []ID{id, id, id}, []ID{fromText, fromBinary, parsed})

	moved, err := id.Via("gateway:17300")
	require.NoError(t, err)
	assert.Regexp(t, `^tutti-job\(\w{16}@gateway:17300\)$`, fmt.Sprintf("%#v", moved))
	_, err = ParseID(id.String())
	require.ErrorIs(t, err, ErrMalformedID)
}
