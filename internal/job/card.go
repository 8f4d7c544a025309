package job

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"math/bits"
	"slices"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/net/netaddr"
)

// A card is what a rank tells the others about itself.
type card struct {
	Machine    string
	Network    string // tells apart the containers of a machine, which share no memory
	CPUs       []byte // the set on which it may run, as a big-endian bit mask
	Addresses  []mesh.Address
	Standby    string // where it can be reached for a recovery, if anywhere
	Advertised netaddr.Advertised
	Relays     bool // its links may run through the service
	Compress   bool
	BigEndian  bool
	Pulse      control.Pulse
	orders     // on rank 0's
}

func newCard() card {
	var cpus big.Int
	for _, cpu := range sys.CPUs() {
		cpus.SetBit(&cpus, cpu, 1)
	}
	return card{Machine: sys.Machine(), Network: sys.Network(), CPUs: cpus.Bytes(), BigEndian: binary.NativeEndian.Uint16([]byte{0, 1}) == 1}
}

// placesOf says which ranks share a host, and which prefer to talk through its memory.
// A wrong guess about memory costs speed alone.
func placesOf(cards []card) []engine.Place {
	places, hosts := make([]engine.Place, len(cards)), firstAlike(cards, card.host)
	for rank, c := range cards {
		places[rank] = engine.Place{
			Host:   int32(hosts[rank]),
			Memory: len(c.Addresses) > 0 && c.Addresses[0].SharedMemory,
		}
	}
	return places
}

// firstAlike returns, for each rank, the lowest whose card has the same key.
func firstAlike[K comparable](cards []card, keyOf func(card) K) []int {
	ranks, first := make([]int, len(cards)), map[K]int{}
	for rank, c := range cards {
		key := keyOf(c)
		if _, known := first[key]; !known {
			first[key] = rank
		}
		ranks[rank] = first[key]
	}
	return ranks
}

// crowding reports whether the ranks on this one's machine outnumber the CPUs that they may use, and whether those on any do.
func crowding(cards []card, rank int) (here, anywhere bool) {
	type machine struct {
		cpus  big.Int
		ranks int
	}
	machines := map[string]*machine{}
	var own big.Int
	for _, c := range cards {
		m := machines[c.Machine]
		if m == nil {
			m = new(machine)
			machines[c.Machine] = m
		}
		m.cpus.Or(&m.cpus, own.SetBytes(c.CPUs))
		m.ranks++
	}
	for name, m := range machines {
		cpus := 0
		for _, word := range m.cpus.Bits() {
			cpus += bits.OnesCount(uint(word))
		}
		if m.ranks > cpus {
			here, anywhere = here || name == cards[rank].Machine, true
		}
	}
	return here, anywhere
}

// checkByteOrder fails unless all ranks have the same, since elements travel as they lie in memory.
func checkByteOrder(cards []card) error {
	if odd := slices.IndexFunc(cards, func(c card) bool { return c.BigEndian != cards[0].BigEndian }); odd >= 0 {
		return fmt.Errorf("%w: ranks 0 and %d have different byte orders; run all ranks on hosts that have the same", engine.ErrMismatch, odd)
	}
	return nil
}

// checkReach fails if this rank has no transport that could connect it with some other.
func checkReach(cards []card, rank int) error {
	own := cards[rank]
	for peer, c := range cards {
		apart := c.host() != own.host()
		if slices.ContainsFunc(own.Addresses, func(a mesh.Address) bool {
			theirs, ok := mesh.Find(c.Addresses, a.Transport)
			return ok && (!apart || !a.SharedMemory && !theirs.SharedMemory)
		}) {
			continue
		}
		advice := "give them one in common"
		if apart {
			advice += " that crosses between hosts, such as tcp"
		}
		return fmt.Errorf("%w: rank %d has transports %v and rank %d has %v; %s", engine.ErrMismatch, rank, names(own.Addresses), peer, names(c.Addresses), advice)
	}
	return nil
}

func names(addresses []mesh.Address) []string {
	var names []string
	for _, a := range addresses {
		names = append(names, a.String())
	}
	return names
}

// host is the same for ranks that share a host.
func (c card) host() [2]string { return [2]string{c.Machine, c.Network} }

// translate turns the addresses on the cards into those that one rank should dial.
func translate(cards []card, rank int, route netaddr.Route) {
	own := cards[rank]
	for peer, c := range cards {
		inside := c.host() == own.host() && slices.Equal(c.Advertised.Hosts, own.Advertised.Hosts)
		for i, a := range c.Addresses {
			c.Addresses[i].Addr = c.Advertised.Translate(a.Addr, route, inside)
		}
		cards[peer].Standby = c.Advertised.Translate(c.Standby, route, inside)
	}
}

func standbysOf(cards []card) []string {
	addrs := make([]string, len(cards))
	for rank, c := range cards {
		addrs[rank] = c.Standby
	}
	return addrs
}

func pulsesOf(cards []card) []control.Pulse {
	pulses := make([]control.Pulse, len(cards))
	for rank, c := range cards {
		pulses[rank] = c.Pulse
	}
	return pulses
}
