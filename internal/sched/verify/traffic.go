package verify

import "github.com/tutti/tutti/internal/sched"

// Traffic is what a collective asks of the network between hosts, and of the busiest rank.
type Traffic struct {
	Bytes, Messages int // between hosts, in all
	Shortest        int // bytes in a message between hosts
	MostOut         int // bytes that leave one host
	MostLinks       int // ranks that one rank sends to or receives from
	MostReduced     int // bytes that one rank combines
}

// Count adds up the schedules of a case without running them, so it takes any number of ranks.
func Count(c Case, schedules []*sched.Schedule) Traffic {
	var t Traffic
	placement := c.Placement()
	out := make([]int, placement.Hosts())
	for rank, schedule := range schedules {
		host, links, reduced := placement.Host(rank), map[int]bool{}, 0
		for i := range schedule.Steps {
			step := &schedule.Steps[i]
			if step.Verb == sched.Send || step.Verb == sched.Recv || step.Verb == sched.RecvReduce {
				links[step.Peer] = true
			}
			if step.Verb == sched.RecvReduce || step.Verb == sched.Combine {
				reduced += step.Dst.Len
			}
			if n := step.Src.Len; step.Verb == sched.Send && placement.Host(step.Peer) != host {
				if t.Messages == 0 || n < t.Shortest {
					t.Shortest = n
				}
				t.Bytes, t.Messages, out[host] = t.Bytes+n, t.Messages+1, out[host]+n
			}
		}
		t.MostOut, t.MostLinks, t.MostReduced = max(t.MostOut, out[host]), max(t.MostLinks, len(links)), max(t.MostReduced, reduced)
	}
	return t
}
