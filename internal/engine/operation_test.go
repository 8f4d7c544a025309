package engine

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// A scripted operation takes the turns that it is given, and logs its life.
type scripted struct {
	turns   []func(call.Task)
	outline *call.Outline
	refusal error
	log     []string
}

func (s *scripted) Prepare(call.Call, call.Comm) (call.Program, error) { return s, nil }
func (s *scripted) Outline() *call.Outline                             { return s.outline }
func (s *scripted) End()                                               { s.log = append(s.log, "end") }

func (s *scripted) Begin(call.Call, call.Comm, uint64) (call.Run, error) {
	s.log = append(s.log, "begin")
	return s, s.refusal
}

func (s *scripted) Advance(t call.Task) bool {
	s.log = append(s.log, "turn")
	s.turns[0](t)
	s.turns = s.turns[1:]
	return len(s.turns) > 0
}

func (s *scripted) call() call.Call {
	return call.Call{Collective: sched.Barrier, Elem: element.Byte, Extra: &call.Extra{Operation: s}}
}

func TestOperationsCompose(t *testing.T) {
	inJob(t, func(t *testing.T, a, b *Comm) {
		var requests []Handle
		var heard [2]string
		totals := [][]int64{{1}, {2}}
		for rank, c := range []*Comm{a, b} {
			inner := &scripted{turns: []func(call.Task){
				func(t call.Task) { t.Start(sum(totals[rank]), nil) },
				func(t call.Task) {
					t.Send(1-rank, 0, fmt.Append(nil, rank, totals[rank]))
					t.Fetch(1-rank, 0)
				},
				func(t call.Task) { heard[rank] = string(t.Arrivals()[0].Data) },
			}}
			outer := &scripted{outline: new(call.Outline), turns: []func(call.Task){
				func(t call.Task) { t.Start(inner.call(), inner) },
				func(t call.Task) { t.Start(sum(totals[rank]), nil) },
			}}
			requests = append(requests, start(t, c, outer.call()))
		}
		require.Nil(t, requests[0].Wait().And(requests[1].Wait()))
		assert.Equal(t, [2]string{"1 [3]", "0 [3]"}, heard)
		assert.Equal(t, [][]int64{{6}, {6}}, totals)
		assert.EqualValues(t, 1, a.nextSeq, "the whole is one collective")
	})
}

func TestARefusedBeginEndsTheEarlierRunsOfItsGroup(t *testing.T) {
	inJob(t, func(t *testing.T, a, _ *Comm) {
		first, second := new(scripted), &scripted{refusal: call.Invalid("no")}
		require.ErrorIs(t, do(t, a, first.call(), second.call()).Err, call.ErrInvalid)
		assert.Equal(t, []string{"begin", "end"}, first.log)
		assert.Equal(t, []string{"begin"}, second.log)
	})
}

func TestAFailedRequestIsNotOverUntilItsThreadIs(t *testing.T) {
	inJob(t, func(t *testing.T, a, _ *Comm) {
		release := make(chan struct{})
		blocking := &scripted{turns: []func(call.Task){func(task call.Task) {
			task.Go(func(thread call.Thread) error {
				err := thread.Do(sum([]int64{1}))
				<-release
				return err
			})
		}}}
		r := start(t, a, blocking.call())
		synctest.Wait()
		a.Abort(nil)
		synctest.Wait()
		require.False(t, r.Over())
		close(release)
		require.ErrorIs(t, r.Wait().Err, call.ErrAborted)
		assert.Equal(t, []string{"begin", "turn", "end"}, blocking.log)
	})
}

func TestRanksThatAgreeOnOtherTermsFail(t *testing.T) {
	inJob(t, func(t *testing.T, a, b *Comm) {
		var requests []Handle
		for rank, c := range []*Comm{a, b} {
			s := &scripted{turns: []func(call.Task){func(t call.Task) {
				t.Agree(fmt.Sprint(", variant ", rank), uint32(rank))
				t.Start(sum([]int64{1}), nil)
			}}}
			requests = append(requests, start(t, c, s.call()))
		}
		for _, r := range requests {
			err := r.Wait().Err
			require.ErrorIs(t, err, call.ErrMismatch)
			require.ErrorContains(t, err, "barrier, variant 0 on rank 0")
			require.ErrorContains(t, err, "barrier, variant 1 on rank 1")
		}
	})
}

func TestAnOperationWithTooManyRoundsFails(t *testing.T) {
	inJob(t, func(t *testing.T, a, b *Comm) {
		run := func(rounds int) *call.Fault {
			var requests []Handle
			for _, c := range []*Comm{a, b} {
				turns := slices.Repeat([]func(call.Task){func(t call.Task) { t.Start(sum([]int64{1}), nil) }}, rounds)
				requests = append(requests, start(t, c, (&scripted{outline: new(call.Outline), turns: turns}).call()))
			}
			return requests[0].Wait().And(requests[1].Wait())
		}
		require.Nil(t, run(16))
		assert.ErrorContains(t, run(17).Err, "at most 16 collectives")
	})
}
