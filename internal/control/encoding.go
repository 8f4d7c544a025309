package control

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// Every control message is a plain struct, encoded as JSON. On a stream it goes in one frame: its length as
// 4 big-endian bytes, and then the JSON. Each stream states a limit for that length.
//
// Raw bytes travel in a []byte, as base64, which takes 4 bytes for every 3. A string is for text that people read:
// bytes in it that are not UTF-8 arrive as U+FFFD, and such a byte or a control character takes up to 6 bytes.
// A string that must arrive unchanged, such as a path, an argument or a variable, travels as a [RawString].

const frameHeaderSize = 4

// ErrFrameTooLong is wrapped by the error for a frame that is over its stream's limit.
var ErrFrameTooLong = errors.New("a message is beyond the limits")

// A RawString arrives unchanged whatever bytes it holds. It travels as base64. It cannot be the key of a map.
type RawString string

// MarshalText implements [encoding.TextMarshaler].
func (s RawString) MarshalText() ([]byte, error) {
	return base64.StdEncoding.AppendEncode(nil, []byte(s)), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *RawString) UnmarshalText(text []byte) error {
	raw, err := base64.StdEncoding.AppendDecode(nil, text)
	*s = RawString(raw)
	return err
}

// Encode returns the encoding of a message. It panics if JSON cannot hold the value, so a message with a float,
// which may be NaN, should go through [WriteFrame].
func Encode(message any) []byte { return EncodeFrame(message)[frameHeaderSize:] }

// Decode reads the result of [Encode] into the struct that message points to. Fields that data lacks keep their values.
// The caller must check the ranges of what it gets.
func Decode(data []byte, message any) error { return json.Unmarshal(data, message) }

// EncodeFrame is [Encode] in a frame, for a message that is queued or goes to many streams.
func EncodeFrame(message any) []byte {
	frame, err := encodeFrame(message)
	if err != nil {
		panic(err)
	}
	return frame
}

func encodeFrame(message any) ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, frameHeaderSize, 64))
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(message); err != nil {
		return nil, err
	}
	frame := bytes.TrimSuffix(buffer.Bytes(), []byte("\n"))
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-frameHeaderSize))
	return frame, nil
}

// WriteFrame sends a message in one write. If its encoding is over limit bytes, it writes nothing.
func WriteFrame(w io.Writer, message any, limit int) error {
	frame, err := encodeFrame(message)
	if err != nil {
		return err
	}
	if err := checkLength(int64(len(frame)-frameHeaderSize), limit); err != nil {
		return err
	}
	_, err = w.Write(frame)
	return err
}

// ReadFrame reads one frame of at most limit bytes, and nothing after it, and decodes it as [Decode] does.
// It returns io.EOF only if the stream ends between frames. Memory is taken as the bytes arrive, not as the length claims.
func ReadFrame(r io.Reader, message any, limit int) error {
	var header [frameHeaderSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return err
	}
	length := int64(binary.BigEndian.Uint32(header[:]))
	if err := checkLength(length, limit); err != nil {
		return err
	}
	data, err := io.ReadAll(io.LimitReader(r, length))
	switch {
	case int64(len(data)) == length:
		return Decode(data, message)
	case err == nil:
		return io.ErrUnexpectedEOF
	}
	return err
}

func checkLength(length int64, limit int) error {
	if length > int64(limit) {
		return fmt.Errorf("%w: it has %d bytes, and may have %d", ErrFrameTooLong, length, limit)
	}
	return nil
}
