package job

import (
	"encoding/binary"

	"github.com/tutti/tutti/internal/engine"
)

// newsHead is how news travels. Its text follows.
type newsHead struct {
	Kind        engine.NewsKind
	Class       engine.Class
	Rank, First uint32
	Team, Seq   uint64
}

func encodeNews(n engine.News) []byte {
	head, _ := binary.Append(nil, binary.BigEndian, newsHead{n.Kind, n.Class, uint32(n.Rank), uint32(n.First), n.Team, n.Seq}) // its size is fixed
	return withText(head, n.Text)
}

func decodeNews(note []byte, ranks int) (engine.News, bool) {
	var h newsHead
	n, err := binary.Decode(note, binary.BigEndian, &h)
	news := engine.News{Kind: h.Kind, Class: h.Class, Rank: int(h.Rank), First: int(h.First), Team: h.Team, Seq: h.Seq, Text: string(note[n:])}
	return news, err == nil && h.Rank < uint32(ranks)
}

// withText keeps a note within the bootstrap service's limit.
func withText(note []byte, text string) []byte {
	return append(note, text[:min(len(text), engine.MaxText)]...)
}
