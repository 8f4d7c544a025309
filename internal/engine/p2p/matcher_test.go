package p2p

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/base/list"
)

// The model is MPI's rule as two lists that are searched from the start.
func TestTheMatcherAgreesWithLinearSearch(t *testing.T) {
	type receive struct {
		Request
		source int
	}
	wants := func(r *receive, m *message) bool {
		return (r.pattern&anySource != 0 || r.source == m.Source) && r.pattern.of(r.Key) == r.pattern.of(m.Key)
	}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		var m matcher
		m.open(0)
		m.open(1)
		sources := make([]queues, 3)
		var posted []*receive
		var unexpected []*message
		for step := range 600 {
			source, key := random.IntN(3), MessageKey(0, random.IntN(5)).In(random.Uint32N(2))
			if random.IntN(4) == 0 {
				key = key.Side()
			}
			switch action := random.IntN(9); {
			case action == 0 && len(posted) > 0:
				i := random.IntN(len(posted))
				m.unpost(&posted[i].Request)
				posted = slices.Delete(posted, i, i+1)
			case action < 5:
				r := &receive{Request{Key: key}, source}
				if step > 100 && key.isUsers() { // so that the indexes are built over a backlog
					r.pattern = pattern(random.IntN(patterns))
				}
				queue, i := m.messagesFor(&sources[source], &r.Request), slices.IndexFunc(unexpected, func(m *message) bool { return wants(r, m) })
				if i < 0 {
					require.Nil(t, queue)
					m.post(&sources[source], &r.Request)
					posted = append(posted, r)
				} else {
					require.Same(t, unexpected[i], queue.First())
					m.take(unexpected[i])
					unexpected = slices.Delete(unexpected, i, i+1)
				}
			default:
				msg := &message{Envelope: Envelope{Source: source, Key: key}}
				r, i := m.receiveFor(&sources[source], key), slices.IndexFunc(posted, func(r *receive) bool { return wants(r, msg) })
				if i < 0 {
					require.Nil(t, r)
					require.True(t, m.keep(&sources[source], msg))
					unexpected = append(unexpected, msg)
				} else {
					require.Same(t, &posted[i].Request, r)
					m.unpost(r)
					posted = slices.Delete(posted, i, i+1)
				}
			}
		}
		for _, r := range posted {
			m.unpost(&r.Request)
		}
		assert.Len(t, append(m.close(0), m.close(1)...), len(unexpected))
		assert.Zero(t, m.messages+m.listening.Len())
		assert.False(t, m.keep(&sources[0], new(message)), "its context is closed")
	}
}

func TestAnIndexGivesBackTheMemoryOfManyKeys(t *testing.T) {
	var x index[int]
	nodes := make([]list.Node[int], 3*maxSpareQueues)
	for i := range nodes {
		x.push(Key(i), &nodes[i], i)
	}
	for i := range slices.Backward(nodes) {
		require.Equal(t, i, x.first(Key(i)))
		x.remove(Key(i), &nodes[i])
	}
	assert.Nil(t, x.far)
}
