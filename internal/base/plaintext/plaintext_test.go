package plaintext

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestEveryEncodingReadsAsUTF8(t *testing.T) {
	for _, text := range []string{"", "a", "\U0001F600", strings.Repeat("é\U0001F600 \ufffd\r\n", 1000)} {
		encodings := []string{text, "\ufeff" + text}
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			encoded, err := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().String("\ufeff" + text)
			require.NoError(t, err)
			encodings = append(encodings, encoded)
		}
		for _, encoded := range encodings {
			require.NoError(t, iotest.TestReader(NewReader(iotest.OneByteReader(strings.NewReader(encoded))), []byte(text)))
		}
	}
}

func TestDecode(t *testing.T) {
	for data, want := range map[string]string{
		"a\r\nb\rc\n": "a\nb\nc\n", "\xff": "\xff", "\xff\xfea\x00b": "a", "\xfe\xff\xd8\x00\x00a\xd8\x00": "\ufffda\ufffd",
	} {
		assert.Equal(t, want, Decode([]byte(data)), "%q", data)
	}
}

func TestAnErrorOfTheSourceComesThrough(t *testing.T) {
	broken := errors.New("broken")
	for _, start := range []string{"", "abcd", "\xff\xfea\x00b"} {
		_, err := io.ReadAll(NewReader(io.MultiReader(strings.NewReader(start), iotest.ErrReader(broken))))
		assert.ErrorIs(t, err, broken, "%q", start)
	}
}
