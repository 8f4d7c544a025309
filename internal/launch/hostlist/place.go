package hostlist

import (
	"fmt"
	"net"
	"slices"
	"strconv"
)

// A Policy says how ranks are placed. The zero value fills the hosts in order, and no further than their slots.
type Policy struct {
	RoundRobin    bool // give each host one rank in turn
	Oversubscribe bool // share out evenly the ranks for which there is no slot
}

// A Share is a host and its ranks, in ascending order.
type Share struct {
	Host
	Ranks []int
}

// Slots returns how many slots the hosts have in all.
func Slots(hosts []Host) int {
	total := 0
	for _, h := range hosts {
		total += h.Slots
	}
	return total
}

// Place gives each rank a host. Hosts that get none are left out.
func Place(hosts []Host, ranks int, policy Policy) ([]Share, error) {
	room, most := make([]int, len(hosts)), make([]int, len(hosts))
	for i, h := range hosts {
		room[i], most[i] = h.Slots, h.MaxSlots-h.Slots
		if h.MaxSlots == 0 {
			most[i] = ranks
		}
	}
	if slots := Slots(hosts); ranks > slots {
		if !policy.Oversubscribe {
			example := net.JoinHostPort(hosts[0].Name, strconv.Itoa(hosts[0].Slots+ranks-slots))
			return nil, fmt.Errorf("too few slots for %d ranks: the hosts have %d, and a bare name is one slot; "+
				"give more, as in %s, or start fewer ranks, or add --oversubscribe", ranks, slots, example)
		}
		extra := roundRobin(most, ranks-slots)
		if slots+len(extra) < ranks {
			return nil, fmt.Errorf("too few slots for %d ranks: max_slots allows %d; raise it, or start fewer ranks", ranks, slots+len(extra))
		}
		for _, i := range extra {
			room[i]++
		}
	}

	order := fill
	if policy.RoundRobin {
		order = roundRobin
	}
	shares := make([]Share, len(hosts))
	for rank, i := range order(room, ranks) {
		shares[i].Host, shares[i].Ranks = hosts[i], append(shares[i].Ranks, rank)
	}
	return slices.DeleteFunc(shares, func(s Share) bool { return len(s.Ranks) == 0 }), nil
}

// fill returns the hosts of up to n ranks, using all the room of one before the next.
func fill(room []int, n int) []int {
	var order []int
	for i := range room {
		order = append(order, slices.Repeat([]int{i}, min(room[i], n-len(order)))...)
	}
	return order
}

// roundRobin returns the hosts of up to n ranks, taking in turn those that still have room.
func roundRobin(room []int, n int) []int {
	var order []int
	open := make([]int, len(room))
	for i := range open {
		open[i] = i
	}
	for round := 0; len(order) < n && len(open) > 0; round++ {
		open = slices.DeleteFunc(open, func(i int) bool { return room[i] <= round })
		order = append(order, open[:min(len(open), n-len(order))]...)
	}
	return order
}
