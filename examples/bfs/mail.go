package main

import (
	"context"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
)

// A mailbox collects messages for other ranks, or this one, and delivers them in a sparse exchange.
// It keeps its memory from one exchange to the next.
type mailbox[T any] struct {
	comm     *comm.Comm
	protocol algo.Algorithm
	waiting  [][]T // by rank
	to       []int // the ranks with something waiting
	parts    [][]T // parts[i] is for rank to[i]
	inbox    comm.Inbox[T]
}

func newMailbox[T any](c *comm.Comm, protocol algo.Algorithm) *mailbox[T] {
	return &mailbox[T]{comm: c, protocol: protocol, waiting: make([][]T, c.Size())}
}

func (m *mailbox[T]) post(rank int, message T) {
	if len(m.waiting[rank]) == 0 {
		m.to = append(m.to, rank)
	}
	m.waiting[rank] = append(m.waiting[rank], message)
}

// exchange is a collective. It returns all that was posted to this rank, which is valid until the next exchange.
func (m *mailbox[T]) exchange(ctx context.Context) ([]T, error) {
	for _, rank := range m.to {
		m.parts = append(m.parts, m.waiting[rank])
		m.waiting[rank] = m.waiting[rank][:0]
	}
	err := m.comm.Do(ctx, m.inbox.Exchange(m.to, m.parts).Using(m.protocol))
	m.to, m.parts = m.to[:0], m.parts[:0]
	return m.inbox.Data, err
}
