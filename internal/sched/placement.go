package sched

import "slices"

// A Placement says which ranks share a host. Hosts are numbered in the order of their first ranks.
type Placement struct {
	ranks       [][]int // of each host, in order
	hostOf      []int32
	fewest      int
	consecutive bool
}

// Place returns the placement of size ranks, of which those with the same label share a host.
func Place(size int, label func(rank int) int32) *Placement {
	p := &Placement{hostOf: make([]int32, size), fewest: size}
	hosts := map[int32]int32{}
	for rank := range size {
		host, known := hosts[label(rank)]
		if !known {
			host = int32(len(p.ranks))
			hosts[label(rank)], p.ranks = host, append(p.ranks, nil)
		}
		p.hostOf[rank], p.ranks[host] = host, append(p.ranks[host], rank)
	}
	for _, ranks := range p.ranks {
		p.fewest = min(p.fewest, len(ranks))
	}
	p.consecutive = slices.IsSorted(p.hostOf)
	return p
}

// Hosts returns the number of hosts.
func (p *Placement) Hosts() int { return len(p.ranks) }

// Host returns the host of a rank.
func (p *Placement) Host(rank int) int { return int(p.hostOf[rank]) }

// Ranks returns the ranks of a host, in order. The caller must not change them.
func (p *Placement) Ranks(host int) []int { return p.ranks[host] }

// Fewest returns the number of ranks on the host that has the fewest.
func (p *Placement) Fewest() int { return p.fewest }

// Nested reports whether there are several hosts, and some host has several ranks. A nil placement is one host.
func (p *Placement) Nested() bool {
	return p != nil && 1 < len(p.ranks) && len(p.ranks) < len(p.hostOf)
}

// Consecutive reports whether each host holds one run of ranks. A nil placement is one host.
func (p *Placement) Consecutive() bool { return p == nil || p.consecutive }
