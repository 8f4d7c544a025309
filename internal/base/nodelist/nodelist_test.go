package nodelist

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLists(t *testing.T) {
	for list, want := range map[string]string{
		"a":                 "a",
		"host[001,003-004]": "host001 host003 host004",
		"a,b[1-2],c":        "a b1 b2 c",
		"r[1-2]-n[01-02]":   "r1-n01 r1-n02 r2-n01 r2-n02",
		"n[9-10,099-100]":   "n9 n10 n099 n100",
		"n[3,1].example":    "n3.example n1.example",
		"10.0.0.[1-2]":      "10.0.0.1 10.0.0.2",
		",a,,a b[0, 2],\n":  "a a b0 b2",
	} {
		hosts, err := Expand(list, 4)
		require.NoError(t, err, list)
		assert.Equal(t, strings.Fields(want), hosts)
		first, err := First(list)
		require.NoError(t, err)
		assert.Equal(t, hosts[0], first)
	}
}

func TestHugeListsAreCountedAndNotExpanded(t *testing.T) {
	for list, want := range map[string]string{
		"n[1-3],m[1-2]":                     "n1",
		"n[0-9223372036854775807]":          "n0",
		"r[1-4294967296]n[01-4294967296]":   "r1n01",
		strings.Repeat("[1-999999999]", 28): strings.Repeat("1", 28),
	} {
		_, err := Expand(list, 4)
		require.ErrorIs(t, err, errTooMany)
		first, err := First(list)
		require.NoError(t, err)
		assert.Equal(t, want, first)
	}
}

func TestBadLists(t *testing.T) {
	for list, want := range map[string]string{
		", ,":                       "names no host",
		"n[4-1]":                    `backwards range "4-1"`,
		"a,n[1-2":                   "a [ with no ]",
		"n[1,m[2]":                  "a [ with no ]",
		"n1-2]":                     "a ] with no [",
		"n[]":                       `"" in brackets`,
		"n[a-c]":                    `"a-c" in brackets`,
		"n[1-]":                     `"1-" in brackets`,
		"n[+1]":                     `"+1" in brackets`,
		"n[1-99999999999999999999]": "too large a number",
		strings.Repeat("n[1]", 200): "over 253 characters",
	} {
		_, err := Expand(list, 100)
		require.ErrorContains(t, err, want, list)
		assert.Less(t, len(err.Error()), 200)
		_, err = First(list)
		require.ErrorContains(t, err, want, list)
	}
}

func FuzzExpand(f *testing.F) {
	f.Add("a,r[1-2]-n[01,08-10]")
	f.Fuzz(func(t *testing.T, list string) {
		hosts, err := Expand(list, 100)
		if err != nil {
			return
		}
		first, err := First(list)
		require.NoError(t, err)
		assert.Equal(t, hosts[0], first)
		again, err := Expand(strings.Join(hosts, ","), 100)
		require.NoError(t, err)
		assert.Equal(t, hosts, again)
	})
}
