package profile

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/engine/trace"
)

// These keep a job's timeline to a size that viewers open.
const (
	maxSpans          = 500_000
	leastSpansPerRank = 100
	maxLanes          = 32 // of a rank
)

// A span is a call or region on the timeline.
type span struct {
	Name, Algorithm     string
	Class               trace.Class
	Nonblocking, Failed bool
	Peer                int32
	Bytes               int64
	Start, Elapsed      time.Duration
}

// A spanLog keeps the first spans of a rank, and the regions that enclose them, which end later. It only counts the rest.
type spanLog struct {
	on      bool
	room    int
	fullAt  time.Duration
	spans   []span
	dropped int64
}

func (l *spanLog) add(ev *trace.Event, peer int) {
	name, isRegion := ev.Call, ev.Class == trace.RegionEnd
	if isRegion {
		name = ev.Region
	}
	if l.room > 0 {
		l.room, l.fullAt = l.room-1, ev.Start+ev.Elapsed
	} else if !isRegion || ev.Start >= l.fullAt {
		l.dropped++
		return
	}
	l.spans = append(l.spans, span{name, ev.Algorithm, ev.Class, ev.Nonblocking, ev.Fault != nil, int32(peer), int64(ev.Bytes), ev.Start, ev.Elapsed})
}

// A traceEvent is an entry of the Chrome trace format.
type traceEvent struct {
	Name     string    `json:"name"`
	Category string    `json:"cat,omitempty"`
	Phase    string    `json:"ph"`
	Process  int       `json:"pid"`
	Thread   int       `json:"tid"`
	Start    micros    `json:"ts"`
	Length   *micros   `json:"dur,omitempty"`
	Args     traceArgs `json:"args"`
}

type traceArgs struct {
	Name      string `json:"name,omitempty"`
	Order     *int   `json:"sort_index,omitempty"`
	Algorithm string `json:"algorithm,omitempty"`
	Peer      *int32 `json:"peer,omitempty"`
	Bytes     int64  `json:"bytes,omitempty"`
	Failed    bool   `json:"failed,omitempty"`
}

// micros is written exactly, since a rounded end could reach out of the span that encloses it.
type micros time.Duration

func (m micros) MarshalJSON() ([]byte, error) {
	return fmt.Appendf(nil, "%d.%03d", m/1000, m%1000), nil
}

// writeTimeline gives each rank a process, with as many threads as keep its spans from crossing.
// Viewers treat the number 0 specially, and take a thread's number to be unique among all processes.
func writeTimeline(w io.Writer, ranks []*update) error {
	list := beginList(w, `"displayTimeUnit":"ns","traceEvents"`)
	first := slices.MinFunc(ranks, func(a, b *update) int { return a.Start.Compare(b.Start) }).Start
	lastThread := ranks[len(ranks)-1].Rank.Rank + 1
	for _, u := range ranks {
		process, title := u.Rank.Rank+1, fmt.Sprintf("rank %d on %s", u.Rank.Rank, u.Host)
		if u.Dropped > 0 {
			title += fmt.Sprintf(" (%d later calls left out)", u.Dropped)
		}
		list.add(traceEvent{Name: "process_name", Phase: "M", Process: process, Thread: process, Args: traceArgs{Name: title}})
		list.add(traceEvent{Name: "process_sort_index", Phase: "M", Process: process, Thread: process, Args: traceArgs{Order: &process}})
		var lanes []*lane
		for _, s := range outermostFirst(u.Spans) {
			i := slices.IndexFunc(lanes, func(l *lane) bool { return l.takes(s) })
			if i < 0 && len(lanes) == maxLanes {
				mark := s.event(process, lanes[maxLanes-1].thread, u.Start.Sub(first))
				mark.Phase, mark.Length = "i", nil // only its start
				list.add(mark)
				continue
			}
			if i < 0 {
				lastThread++
				i, lanes = len(lanes), append(lanes, &lane{thread: lastThread, nonblocking: s.Nonblocking})
				list.add(traceEvent{Name: "thread_name", Phase: "M", Process: process, Thread: lastThread, Args: traceArgs{Name: lanes[i].name()}})
			}
			lanes[i].open = append(lanes[i].open, s)
			list.add(s.event(process, lanes[i].thread, u.Start.Sub(first)))
		}
	}
	return list.end()
}

func (s *span) end() time.Duration { return s.Start + s.Elapsed }

func (s *span) event(process, thread int, offset time.Duration) traceEvent {
	length := micros(s.Elapsed)
	e := traceEvent{
		Name: s.Name, Category: s.Class.String(), Phase: "X", Process: process, Thread: thread, Start: micros(offset + s.Start), Length: &length,
		Args: traceArgs{Algorithm: s.Algorithm, Bytes: s.Bytes, Failed: s.Failed},
	}
	if s.Peer != NoPeer {
		e.Args.Peer = &s.Peer
	}
	return e
}

func outermostFirst(spans []span) []*span {
	sorted := make([]*span, len(spans))
	for i := range spans {
		sorted[i] = &spans[i]
	}
	slices.SortStableFunc(sorted, func(a, b *span) int { return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.Elapsed, a.Elapsed)) })
	return sorted
}

// A lane is a thread of the trace. Its spans lie apart, or within a region, or are calls that were given together.
type lane struct {
	thread      int
	nonblocking bool
	open        []*span
}

func (l *lane) name() string {
	if l.nonblocking {
		return "nonblocking"
	}
	return "calls"
}

func (l *lane) takes(s *span) bool {
	for len(l.open) > 0 && l.open[len(l.open)-1].end() <= s.Start {
		l.open = l.open[:len(l.open)-1]
	}
	if l.nonblocking != s.Nonblocking || len(l.open) == 0 {
		return l.nonblocking == s.Nonblocking
	}
	outer := l.open[len(l.open)-1]
	return s.end() <= outer.end() && (outer.Class == trace.RegionEnd || outer.Start == s.Start)
}
