package comm

import (
	"slices"

	"github.com/tutti/tutti/internal/engine"
)

// Requests is a set of requests to wait for or test together. They may be of different communicators.
// Each method ignores nil entries, and sets to nil those that it reports, so that every request is reported once.
// The error joins those of the requests reported. It is not safe for concurrent use.
type Requests []*Request

// WaitAll returns when all are over. If some calls were withdrawn for their contexts and others were not, it is [ErrPartial].
func (rs Requests) WaitAll() error {
	var all outcomes
	if slices.ContainsFunc(rs, func(r *Request) bool { return r != nil && r.Wait() != nil }) {
		for i, r := range rs {
			if r != nil {
				all.add(i, r.Wait())
			}
		}
	}
	clear(rs)
	return all.err()
}

// WaitAny returns the index of one that is over, as soon as there is one. If all are nil, it returns -1.
// Each call looks through the slice, so of many thousands of requests it is quicker to take several at a time with WaitSome.
func (rs Requests) WaitAny() (index int, err error) {
	rs.awaitOne()
	return rs.TestAny()
}

// WaitSome returns the indexes of all that are over, as soon as there is one. If all are nil, it returns none.
func (rs Requests) WaitSome() (indexes []int, err error) {
	rs.awaitOne()
	return rs.TestSome()
}

// TestAll reports whether all are over, without waiting. If not, it changes nothing.
func (rs Requests) TestAll() (over bool, err error) {
	engine.Poll(rs.running()...)
	if slices.ContainsFunc(rs, func(r *Request) bool { return !r.isOver() }) {
		rs.giveWay()
		return false, nil
	}
	return true, rs.WaitAll()
}

// TestAny returns the index of the first that is over, or -1, without waiting.
func (rs Requests) TestAny() (index int, err error) {
	index = rs.firstOver(0)
	if index < 0 {
		engine.Poll(rs.running()...)
		index = rs.firstOver(0)
	}
	if index < 0 {
		rs.giveWay()
		return -1, nil
	}
	return index, rs.take(index)
}

// TestSome returns the indexes of all that are over, without waiting.
func (rs Requests) TestSome() (indexes []int, err error) {
	engine.Poll(rs.running()...)
	var over outcomes
	for i := rs.firstOver(0); i >= 0; i = rs.firstOver(i + 1) {
		indexes = append(indexes, i)
		over.add(i, rs.take(i))
	}
	if indexes == nil {
		rs.giveWay()
	}
	return indexes, over.err()
}

func (rs Requests) take(i int) error {
	r := rs[i]
	rs[i] = nil
	return r.Wait()
}

func (rs Requests) firstOver(from int) int {
	for i := from; i < len(rs); i++ {
		if rs[i] != nil && rs[i].isOver() {
			return i
		}
	}
	return -1
}

// running returns those that are not over.
func (rs Requests) running() (running []*engine.Request) {
	for _, r := range rs {
		if !r.isOver() {
			running = append(running, r.request)
		}
	}
	return running
}

// giveWay lets others run, for a caller that polls in a loop.
func (rs Requests) giveWay() {
	if i := slices.IndexFunc(rs, func(r *Request) bool { return !r.isOver() }); i >= 0 {
		rs[i].comm.team.GiveWay()
	}
}

// awaitOne returns when a request is over, or all are nil.
func (rs Requests) awaitOne() {
	if rs.firstOver(0) >= 0 {
		return
	}
	// One may end between the two looks, and must then not be left out of the wait.
	if running := rs.running(); rs.firstOver(0) < 0 {
		engine.AwaitAny(running)
	}
}
