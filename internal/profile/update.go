package profile

import (
	"errors"
	"io"
	"time"

	"github.com/tutti/tutti/internal/control"
)

// maxFrame limits an update. The spans of a whole timeline take about 10 MiB, but the program chooses the names of regions.
const maxFrame = 1 << 30

var errBadUpdate = errors.New("malformed update")

// An update has a rank's sums so far, and its spans since the last update.
type update struct {
	Rank
	Spans   []span
	Dropped int64 // spans, so far
}

// An ack is the collector's answer to each update.
type ack struct{}

// An updateMessage is an update on the wire. It may have hundreds of thousands of spans, most of them alike.
// So its Spans has one of each shape, with no size or times, and the rest are rows of numbers, which decode much faster.
type updateMessage struct {
	Update update
	Rows   [][4]int64 // for each span: the index of its shape, Bytes, Start and Elapsed
}

func writeUpdate(w io.Writer, u update) error {
	m, shapes := updateMessage{Update: u, Rows: make([][4]int64, len(u.Spans))}, map[span]int{}
	m.Update.Spans = nil
	for i, s := range u.Spans {
		shape := s
		shape.Bytes, shape.Start, shape.Elapsed = 0, 0, 0
		index, known := shapes[shape]
		if !known {
			index = len(shapes)
			shapes[shape], m.Update.Spans = index, append(m.Update.Spans, shape)
		}
		m.Rows[i] = [4]int64{int64(index), s.Bytes, int64(s.Start), int64(s.Elapsed)}
	}
	return control.WriteFrame(w, m, maxFrame)
}

// readUpdate reads an update from a rank of a job of size ranks.
func readUpdate(r io.Reader, size int) (*update, error) {
	var m updateMessage
	if err := control.ReadFrame(r, &m, maxFrame); err != nil {
		return nil, err
	}
	u, shapes := m.Update, m.Update.Spans
	if u.Rank.Rank < 0 || u.Rank.Rank >= size {
		return nil, errBadUpdate
	}
	u.Spans = make([]span, len(m.Rows))
	for i, row := range m.Rows {
		if row[0] < 0 || row[0] >= int64(len(shapes)) {
			return nil, errBadUpdate
		}
		s := shapes[row[0]]
		s.Bytes, s.Start, s.Elapsed = row[1], time.Duration(row[2]), time.Duration(row[3])
		u.Spans[i] = s
	}
	return &u, nil
}
