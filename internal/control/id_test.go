package control

import (
	"bytes"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"unique"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/net/secure"
)

func sampleID(addr string) ID {
	return ID{addr: netip.MustParseAddrPort(addr), job: 42, secret: unique.Make([secretSize]byte(bytes.Repeat([]byte{0xab}, secretSize)))}
}

func TestIDRoundTrips(t *testing.T) {
	named := sampleID("127.0.0.1:1")
	named.addr, named.name, named.tls = netip.AddrPortFrom(netip.Addr{}, 1), strings.Repeat("h", maxHost), secure.Never
	for _, id := range []ID{sampleID("127.0.0.1:1"), sampleID("[::1]:65535"), named} {
		var fromText, fromBinary ID
		data, err := id.MarshalBinary()
		require.NoError(t, err)
		require.NoError(t, fromBinary.UnmarshalBinary(data))
		require.NoError(t, fromText.UnmarshalText([]byte(" \t"+id.Text()+"\r\n")))
		assert.Equal(t, id, fromBinary)
		assert.Equal(t, id, fromText)
		assert.Less(t, max(len(data), len(id.Text())), 128)
	}
}

func TestPrintingHidesTheSecret(t *testing.T) {
	id := sampleID("127.0.0.1:1")
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%d", "%x"} {
		assert.Equal(t, "tutti-job(000000000000002a@127.0.0.1:1)", fmt.Sprintf(verb, id))
	}
	_, err := ParseID(id.String())
	require.ErrorIs(t, err, ErrMalformedID)
	require.ErrorContains(t, err, "use ID.Text")
}

func TestDamagedIDsAreRefused(t *testing.T) {
	text := sampleID("[::1]:1").Text()
	for i := range len(text) {
		for _, damaged := range []string{text[:i], text[:i] + string(text[i]^1) + text[i+1:]} {
			_, err := ParseID(damaged)
			require.ErrorIs(t, err, ErrMalformedID, damaged)
			assert.NotContains(t, err.Error(), text[24:32])
		}
	}
}

func TestZeroIDIsRefused(t *testing.T) {
	_, err := ID{}.MarshalText()
	require.ErrorIs(t, err, ErrMalformedID)
	_, err = Dial(t.Context(), ID{})
	require.ErrorIs(t, err, ErrMalformedID)
	require.ErrorIs(t, new(ID).UnmarshalBinary(make([]byte, hostAt+8)), ErrMalformedID)
}

func FuzzID(f *testing.F) {
	id := sampleID("127.0.0.1:1")
	data, _ := id.MarshalBinary()
	f.Add(data)
	f.Add([]byte(id.Text()))
	f.Fuzz(func(t *testing.T, input []byte) {
		var id ID
		for _, unmarshal := range []func([]byte) error{id.UnmarshalBinary, id.UnmarshalText} {
			if err := unmarshal(input); err != nil {
				require.ErrorIs(t, err, ErrMalformedID)
				continue
			}
			again, err := ParseID(id.Text())
			require.NoError(t, err)
			require.Equal(t, id, again)
		}
	})
}

func TestAnUnexportedFieldDoesNotShowTheSecret(t *testing.T) {
	holder := struct{ id ID }{ID{secret: unique.Make([secretSize]byte{201, 202, 203})}}
	assert.NotContains(t, fmt.Sprintf("%v %+v", holder, &holder), "201 202")
}
