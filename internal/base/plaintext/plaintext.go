// Package plaintext undoes what editors and shells do to a text file as they save it: a byte-order mark, UTF-16 and carriage returns.
// It does without golang.org/x/text, which every program that loads a tuning file would otherwise link.
package plaintext

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
)

const byteOrderMark = '\ufeff'

// Decode returns the text as [NewReader] does, and with every line ending in a plain newline.
func Decode(data []byte) string {
	text, _ := io.ReadAll(NewReader(bytes.NewReader(data))) // memory cannot fail to be read
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
}

// NewReader drops a byte-order mark, and converts to UTF-8 a text that the mark shows to be UTF-16. All else passes unchanged.
func NewReader(r io.Reader) io.Reader {
	source := bufio.NewReader(r)
	start, _ := source.Peek(3) // an error comes again from the first Read
	for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
		if len(start) >= 2 && order.Uint16(start) == byteOrderMark {
			_, _ = source.Discard(2)
			return &utf16Reader{source: source, order: order}
		}
	}
	if string(start) == string(byteOrderMark) {
		_, _ = source.Discard(3)
	}
	return source
}

// A utf16Reader gives U+FFFD for half of a surrogate pair, and drops an odd byte at the end.
type utf16Reader struct {
	source  *bufio.Reader
	order   binary.ByteOrder
	decoded bytes.Buffer
}

func (u *utf16Reader) Read(p []byte) (int, error) {
	for u.decoded.Len() < len(p) {
		next, err := u.source.Peek(4)
		if len(next) < 2 && u.decoded.Len() == 0 {
			return 0, err
		} else if len(next) < 2 {
			break
		}
		r, size := rune(u.order.Uint16(next)), 2
		if len(next) == 4 {
			if pair := utf16.DecodeRune(r, rune(u.order.Uint16(next[2:]))); pair != unicode.ReplacementChar {
				r, size = pair, 4
			}
		}
		u.decoded.WriteRune(r)
		_, _ = u.source.Discard(size)
	}
	return u.decoded.Read(p)
}
