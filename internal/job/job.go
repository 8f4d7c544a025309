// Package job assembles a rank: an engine, the mesh that makes its links, and a way to tell all other ranks something.
package job

import (
	"fmt"
	"math/big"
	"math/bits"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/mesh"
	"github.com/tutti/tutti/internal/sys"
	"github.com/tutti/tutti/transport"
)

// Options are a rank's settings.
type Options struct {
	Transports []transport.Transport // the preferred first
	Log        *zap.Logger
	// Silence is how long a rank or link may be silent before it counts as lost, and Stall how long a call may wait
	// before that is logged. Zero is for ever.
	Silence, Stall time.Duration
	// Service is the bootstrap service that this rank hosts, if any. Once the rank has joined, it closes with it.
	Service *bootstrap.Service
}

// A card is what a rank tells the others about itself.
type card struct {
	Machine   string
	Network   string // tells apart the containers of a machine, which share no memory
	CPUs      []byte // the set on which it may run, as a big-endian bit mask
	Addresses []mesh.Address
	Standby   string // where it can be reached for a recovery
}

func newCard(addresses []mesh.Address) card {
	var cpus big.Int
	for _, cpu := range sys.CPUs() {
		cpus.SetBit(&cpus, cpu, 1)
	}
	return card{Machine: sys.Machine(), Network: sys.Network(), CPUs: cpus.Bytes(), Addresses: addresses}
}

// placesOf says which ranks share a host, and which prefer to talk through its memory.
// A wrong guess about memory costs speed alone.
func placesOf(cards []card) []engine.Place {
	places, hosts := make([]engine.Place, len(cards)), map[[2]string]int32{}
	for rank, c := range cards {
		host := [2]string{c.Machine, c.Network}
		if _, known := hosts[host]; !known {
			hosts[host] = int32(rank)
		}
		places[rank] = engine.Place{
			Host:   hosts[host],
			Memory: len(c.Addresses) > 0 && (c.Addresses[0].Transport == "shm" || c.Addresses[0].Transport == "inproc"),
		}
	}
	return places
}

// crowded reports whether the ranks on this one's machine outnumber the CPUs that they may use.
func crowded(cards []card, rank int) bool {
	var all, own big.Int
	spare := 0
	for _, c := range cards {
		if c.Machine == cards[rank].Machine {
			all.Or(&all, own.SetBytes(c.CPUs))
			spare--
		}
	}
	for _, word := range all.Bits() {
		spare += bits.OnesCount(uint(word))
	}
	return spare < 0
}

// checkReach fails if this rank has no transport in common with some other.
func checkReach(cards []card, rank int) error {
	own := cards[rank].Addresses
	for peer, c := range cards {
		if !slices.ContainsFunc(own, func(a mesh.Address) bool { _, ok := mesh.Find(c.Addresses, a.Transport); return ok }) {
			return fmt.Errorf("%w: rank %d has transports %v and rank %d has %v; give them one in common",
				engine.ErrMismatch, rank, names(own), peer, names(c.Addresses))
		}
	}
	return nil
}

func names(addresses []mesh.Address) []string {
	var names []string
	for _, a := range addresses {
		names = append(names, a.Transport)
	}
	return names
}

// serve starts a rank's mesh.
func serve(m *mesh.Mesh, e *engine.Engine, key []byte, cards []card) {
	m.Serve(mesh.Job{
		Rank: e.Rank, Size: e.Size, Key: key,
		Addresses: func(rank int) []mesh.Address { return cards[rank].Addresses },
	}, e)
}
