package hostlist

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func describe(hosts []Host) string {
	var words []string
	for _, h := range hosts {
		words = append(words, strings.TrimSuffix(fmt.Sprintf("%s*%d/%d", h.Destination(), h.Slots, h.MaxSlots), "/0"))
	}
	return strings.Join(words, " ")
}

var goodFiles = map[string]string{
	"a slots=4\nb slots=2 max_slots=8\nc max-slots=3\n": "a*4 b*2/8 c*3/3",
	"a\nb\na\nA:2":                              "a*4 b*1",
	"a slots=2 max_slots=4\na":                  "a*3/5",
	"ada@a slots=2\nada@corp@b:3":               "ada@a*2 ada@corp@b*3",
	"a:2 user=ada":                              "ada@a*2",
	"# nodes\na:4 # fast\nb#slow\n":             "a*4 b*1",
	"n[1-2]:2\nm[08,10] slots=3\n":              "n1*2 n2*2 m08*3 m10*3",
	"a, b[1, 2]:2,\nc,d slots=2":                "a*1 b1*2 b2*2 c*2 d*2",
	"\ufeffa:2\r\n\r\n\tb\tSlots = 2 \r\nc\rd":  "a*2 b*2 c*1 d*1",
	"a\u00a0slots=2 # caf\xe9":                  "a*2",
	"n.east\nn.west\nn":                         "n.east*1 n.west*1 n*1",
	"[::1]:2\n::1\n[fd00::2]\nu@fe80::1%eth0\n": "::1*3 fd00::2*1 u@fe80::1%eth0*1",
	"10.0.0.1:2\n10.0.0.[1-2]":                  "10.0.0.1*3 10.0.0.2*1",
	"a cpu=2 max-cpu=4\nb count=3 username=ada": "a*2/4 ada@b*3",
	"a // one\n/* b\nc */ d # /* e\nf":          "a*1 d*1 f*1",
	"a slots=2222":                              "a*2222",
	// Grid Engine, with a line for each of a host's queues.
	"a 2 all.q@a UNDEFINED\nb.x 1 all.q@b <NULL>\na 1 long.q@a 0,0:0,1": "a*3 b.x*1",
	"a 2 all.q UNDEFINED\nb 3 all.q@b.x":                                "a*2 b*3",
	// LSF.
	"a 2 b 1 \nc 4":            "a*2 b*1 c*4",
	"a 2 ada@b 1":              "a*2 ada@b*1",
	"a a b\n10.0.0.1 10.0.0.2": "a*2 b*1 10.0.0.1*1 10.0.0.2*1",
}

func TestFiles(t *testing.T) {
	for text, want := range goodFiles {
		hosts, err := parseFile("hosts", []byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, want, describe(hosts), text)
	}
}

func TestEachListHasItsOwnSettings(t *testing.T) {
	hosts, err := Parse("a", "b slots=3", "c\nd\n")
	require.NoError(t, err)
	assert.Equal(t, "a*1 b*3 c*1 d*1", describe(hosts))
}

func TestTheUsualPortOfSSHIsWarnedOf(t *testing.T) {
	hosts, err := Parse("a:22,b:24", "c slots=22")
	require.NoError(t, err)
	assert.Equal(t, "a*22 b*24 c*22", describe(hosts))
	assert.Contains(t, hosts[0].Warning, `"a:22" is taken as 22 slots, not as a port`)
	assert.Empty(t, hosts[1].Warning+hosts[2].Warning)
}

func TestUTF16(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String("a:2\r\nb\r\n")
		require.NoError(t, err)
		hosts, err := parseFile("hosts", []byte(text))
		require.NoError(t, err)
		assert.Equal(t, "a*2 b*1", describe(hosts))
	}
}

var badLines = map[string]string{
	"a slots=four":           `"four" is not a number of slots`,
	"a:0":                    `"0" is not a number of slots`,
	"a:":                     `"" is not a number of slots`,
	"a:99999999999999999999": "not a number of slots",
	"a 4 b":                  `"b" has no number of slots`,
	"a b 4":                  `"4" is neither`,
	"a b slots=4":            `unexpected "b"`,
	"a slots 4":              `unexpected "slots"`,
	"a slots:4":              `unexpected "slots:4"`,
	"10.0.0.1 a":             "as in /etc/hosts",
	"a:2222":                 "looks like a port",
	"[::1]:2222":             "looks like a port",
	"a 2222":                 "looks like a port",
	"a port=2222":            "ssh -p PORT",
	"a cpu=1 slots=2":        "given twice",
	"a,4":                    `"4" is neither`,
	"10.0.0.256":             "is neither",
	"a slot=4":               `unknown setting "slot=4"`,
	"a slots=1 slots=2":      "given twice",
	"a:2 slots=2":            "keep one",
	"a slots=4 max_slots=2":  "less than the 4 slots",
	"slots=4":                "not a host name",
	"-oProxyCommand":         "no hyphen first",
	"-l@a":                   "not a user name",
	"@a":                     "not a user name",
	"a;b":                    "not a host name",
	"fe80::1%$x":             "not a number of slots",
	"a:2:3":                  "is not a host",
	":2":                     "is not a host",
	"n[4-1]":                 "backwards",
	"n[1,2":                  "no ]",
	"n[1-99999999999]":       "too many hosts",
	"n[1-65536]":             "more than 65536 hosts",
	"a\x00:\x002\x00":        "save the file as UTF-8",
}

func TestBadLinesAreNamed(t *testing.T) {
	for line, want := range badLines {
		_, err := parseFile("hosts", []byte("first\r\n\r\n"+line+"\r\nlast"))
		require.ErrorContains(t, err, want, line)
		assert.Regexp(t, "^hosts:3: ", err.Error())
	}
	_, err := parseFile("hosts", []byte("# none\n"))
	require.ErrorContains(t, err, "hosts names no host")
	_, err = Parse(",")
	require.ErrorContains(t, err, "names no host")
}

func TestPlace(t *testing.T) {
	hosts := []Host{{Name: "a", Slots: 3}, {Name: "b", Slots: 1, MaxSlots: 2}, {Name: "c", Slots: 2}}
	for want, policy := range map[string]Policy{
		"aa":          {},
		"aaabcc":      {},
		"abcaca":      {RoundRobin: true},
		"aaab":        {Oversubscribe: true},
		"aaaaabbcccc": {Oversubscribe: true},
		"abcabcaa":    {RoundRobin: true, Oversubscribe: true},
	} {
		shares, err := Place(hosts, len(want), policy)
		require.NoError(t, err)
		got := make([]string, len(want))
		for _, share := range shares {
			assert.NotEmpty(t, share.Ranks)
			for _, rank := range share.Ranks {
				got[rank] = share.Name
			}
		}
		assert.Equal(t, want, strings.Join(got, ""))
	}
	_, err := Place(hosts, 7, Policy{})
	require.ErrorContains(t, err, "the hosts have 6, and a bare name is one slot; give more, as in a:4,")
	_, err = Place(hosts[1:2], 3, Policy{Oversubscribe: true})
	require.ErrorContains(t, err, "max_slots allows 2")
}

// Whatever is accepted is safe to hand to ssh, and reads the same when written out again.
func FuzzRead(f *testing.F) {
	for _, seeds := range []map[string]string{goodFiles, badLines} {
		for text := range seeds {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		hosts, err := parseFile("hosts", []byte(text))
		if err != nil {
			return
		}
		for _, h := range hosts[:min(len(hosts), 10)] {
			require.Regexp(t, `^[\w:][\w.:%@-]*$`, h.Destination())
			again, err := Parse(h.Destination())
			require.NoError(t, err)
			require.Equal(t, []Host{{User: h.User, Name: h.Name, Slots: 1}}, again)
			require.Positive(t, h.Slots)
		}
	})
}

func TestAVastFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts")
	require.NoError(t, os.WriteFile(path, []byte("a\n"), 0o600))
	require.NoError(t, os.Truncate(path, maxFileSize+1))
	_, err := ReadFile(path)
	require.ErrorContains(t, err, "over the limit of 16 MiB")
	_, err = parseFile("hosts", []byte("n["+strings.Repeat("1,", 1<<20)+"1]"))
	assert.ErrorIs(t, err, errTooManyHosts)
}
