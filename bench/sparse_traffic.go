package bench

import (
	"bytes"
	"context"
	"math/rand/v2"

	"github.com/tutti/tutti/comm"
)

// seed is fixed, so that every rank can work out whom the others send to, and so that runs can be compared.
const seed = 1

// A traffic is one rank's side of a sparse exchange: what it sends, and what must arrive.
type traffic struct {
	rank, ranks int
	size        int // of each message
	to, from    []int
	parts       [][]byte // one for each of to
	generation  int      // of the contents, so that what an earlier call left behind does not pass the check
}

func newTraffic(rank, ranks, neighbours, size int) *traffic {
	t := &traffic{rank: rank, ranks: ranks, size: size}
	random := rand.New(rand.NewPCG(seed, seed))
	distances := random.Perm(ranks - 1)
	for sender := range ranks {
		for i := range neighbours {
			drawn := i + random.IntN(len(distances)-i)
			distances[i], distances[drawn] = distances[drawn], distances[i]
			switch receiver := (sender + 1 + distances[i]) % ranks; rank {
			case sender:
				t.to, t.parts = append(t.to, receiver), append(t.parts, make([]byte, size))
			case receiver:
				t.from = append(t.from, sender)
			}
		}
	}
	return t
}

// trials returns a trial for each protocol. The library's protocols share an inbox, so that more of them take no more memory.
func (t *traffic) trials(c *comm.Comm, protocols []protocol) []trial {
	var inbox comm.Inbox[byte]
	trials := make([]trial, len(protocols))
	for i, p := range protocols {
		if p == dense {
			d := newDenseExchange(c)
			trials[i] = t.trial(&d.inbox, func(ctx context.Context) error { return d.exchange(ctx, t.to, t.parts) })
		} else {
			trials[i] = t.trial(&inbox, func(ctx context.Context) error { return c.Do(ctx, inbox.Exchange(t.to, t.parts).Using(p.algorithm)) })
		}
	}
	return trials
}

func (t *traffic) trial(inbox *comm.Inbox[byte], call func(context.Context) error) trial {
	return trial{
		reset: func(context.Context) error {
			inbox.Sources, inbox.Parts, inbox.Data = inbox.Sources[:0], inbox.Parts[:0], inbox.Data[:0]
			t.generation++
			for i, receiver := range t.to {
				t.write(t.parts[i], t.rank, receiver)
			}
			return nil
		},
		call:  call,
		wrong: func(context.Context) (int64, error) { return t.wrong(inbox), nil },
	}
}

func (t *traffic) write(message []byte, sender, receiver int) {
	key := (t.generation*t.ranks+sender)*t.ranks + receiver
	fill(message, func(i int) byte { return byte(scramble(key, i)) })
}

// wrong counts the messages that are missing, surplus, out of order, or of the wrong length or contents.
func (t *traffic) wrong(inbox *comm.Inbox[byte]) int64 {
	arrived := min(len(inbox.Sources), len(inbox.Parts), len(t.from))
	wrong := max(len(inbox.Sources), len(inbox.Parts), len(t.from)) - arrived
	want := make([]byte, t.size)
	for i, sender := range t.from[:arrived] {
		t.write(want, sender, t.rank)
		if inbox.Sources[i] != sender || !bytes.Equal(inbox.Parts[i], want) {
			wrong++
		}
	}
	if wrong == 0 && !endToEnd(inbox.Data, inbox.Parts) {
		wrong++
	}
	return int64(wrong)
}

func endToEnd(data []byte, parts [][]byte) bool {
	for _, part := range parts {
		var ok bool
		if data, ok = bytes.CutPrefix(data, part); !ok {
			return false
		}
	}
	return len(data) == 0
}
