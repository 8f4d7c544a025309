package job

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tutti/tutti/internal/base/ranklist"
)

// A localRecovery forms the next generation of a job in this process, once every rank has called Shrink or is gone.
type localRecovery struct {
	ranks []*Rank
	done  chan struct{} // closed when nothing below changes any more

	mu     sync.Mutex
	states []rankState
	next   []*Generation
	err    error
}

type rankState uint8

const (
	rankRunning rankState = iota
	rankWaiting
	rankGone
)

// set changes a rank's state, and forms the generation if it was the last one running. It reports false if that has
// happened already.
func (l *localRecovery) set(number int, state rankState) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if isClosed(l.done) {
		return false
	}
	l.states[number] = state
	if !slices.Contains(l.states, rankRunning) {
		var survivors []*Rank
		for _, number := range l.in(rankWaiting) {
			survivors = append(survivors, l.ranks[number])
		}
		if len(survivors) > 0 {
			l.next, l.err = formLocal(context.Background(), survivors)
		}
		close(l.done)
	}
	return true
}

func (l *localRecovery) in(state rankState) (numbers []int) {
	for number, s := range l.states {
		if s == state {
			numbers = append(numbers, number)
		}
	}
	return numbers
}

// A localRegrouper is one rank's part in a localRecovery.
type localRegrouper struct {
	*localRecovery
	number int
}

func (l localRegrouper) withdraw() { l.set(l.number, rankGone) }

func (l localRegrouper) regroup(ctx context.Context, _ []int) (*Generation, []int, error) {
	l.set(l.number, rankWaiting)
	select {
	case <-l.done:
	case <-ctx.Done():
		if l.set(l.number, rankGone) {
			l.mu.Lock()
			defer l.mu.Unlock()
			if awaited := l.in(rankRunning); len(awaited) > 0 {
				return nil, nil, fmt.Errorf("%w while waiting for %s", ctx.Err(), ranklist.Format(awaited))
			}
			return nil, nil, ctx.Err()
		}
	}
	if l.err != nil {
		return nil, nil, l.err
	}
	return l.next[slices.Index(l.in(rankWaiting), l.number)], l.in(rankGone), nil
}
