package job

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"
	"math/bits"
	"net/netip"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/base/sys"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/net/heartbeat"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/net/secure"
)

// A rankTable has what each rank of a generation has told the others as it joined.
type rankTable []rankInfo

// A rankInfo is one rank's entry. Every rank decodes every entry, so fields that are mostly zero are left out.
type rankInfo struct {
	Machine    string
	Network    string // tells apart the containers of a machine, which share no memory
	CPUs       []byte // on which it may run, as a big-endian bit mask
	Cache      int32  // the same for ranks whose first CPUs share a cache
	Process    heartbeat.Process
	Silence    time.Duration
	Endpoints  []mesh.Address     // the preferred first
	Quotas     map[uint64]float64 `json:",omitempty"` // in CPUs, by cgroup
	Standby    string             `json:",omitempty"` // where it can be reached for a recovery, if anywhere
	Advertised netaddr.Advertised `json:",omitzero"`
	Bound      netip.Addr         `json:",omitzero"`  // the address that it listens on
	Relays     bool               `json:",omitempty"` // its links may run through the bootstrap service
	TLS        secure.Mode        `json:",omitempty"`
	Compress   bool               `json:",omitempty"`
	BigEndian  bool               `json:",omitempty"`
	Rejoins    bool               `json:",omitempty"` // it has the job's settings from an earlier generation
	Vote       vote               `json:",omitzero"`
	Settings   jobSettings        `json:",omitzero"` // in rank 0's entry only
}

// describeProcess returns an entry with the facts about this process and its machine.
func describeProcess() rankInfo {
	var cpus big.Int
	for _, cpu := range sys.CPUs() {
		cpus.SetBit(&cpus, cpu, 1)
	}
	cache := int32(sys.CacheOf(int(cpus.TrailingZeroBits())))
	return rankInfo{
		Machine: sys.Machine(), Network: sys.Network(), CPUs: cpus.Bytes(), Cache: cache, Quotas: sys.CPUQuotas(), Process: heartbeat.ThisProcess(),
		BigEndian: binary.NativeEndian.Uint16([]byte{0, 1}) == 1,
	}
}

// host is equal for ranks that share a host.
func (info rankInfo) host() [2]string { return [2]string{info.Machine, info.Network} }

// remote reports whether a link between two ranks may leave their host. Clones of a machine pass for one, but have other addresses.
func (info rankInfo) remote(other rankInfo) bool {
	return info.host() != other.host() || info.Bound != other.Bound || !slices.Equal(info.Advertised.Hosts, other.Advertised.Hosts)
}

func decodeRankTable(entries [][]byte) (rankTable, error) {
	table := make(rankTable, len(entries))
	for rank, entry := range entries {
		if control.Decode(entry, &table[rank]) != nil || table[rank].Settings.TuningBytes < 0 {
			return nil, fmt.Errorf("%w: rank %d's entry in the rank table is unreadable; run the same version of tutti on every rank",
				call.ErrMismatch, rank)
		}
	}
	return table, nil
}

// firstAlike returns, for each rank, the lowest rank whose entry has the same key.
func firstAlike[K comparable](t rankTable, keyOf func(rankInfo) K) []int {
	ranks, first := make([]int, len(t)), map[K]int{}
	for rank, info := range t {
		key := keyOf(info)
		if _, known := first[key]; !known {
			first[key] = rank
		}
		ranks[rank] = first[key]
	}
	return ranks
}

// places tells which ranks share a host, and which prefer to talk through its memory.
// If two of those turn out not to share memory, that costs only speed.
func (t rankTable) places() []engine.Place {
	places, hosts := make([]engine.Place, len(t)), firstAlike(t, rankInfo.host)
	for rank, info := range t {
		places[rank] = engine.Place{Host: int32(hosts[rank]), Cache: info.Cache, Memory: len(info.Endpoints) > 0 && info.Endpoints[0].SharedMemory}
	}
	return places
}

// oversubscribed reports whether a rank is among more ranks than they have CPUs, on its machine or under the quota
// of one of its cgroups, and whether any rank is.
func (t rankTable) oversubscribed(rank int) (here, anywhere bool) {
	type machine struct {
		cpus     big.Int
		ranks    int
		inCgroup map[uint64]float64 // how many of the ranks
	}
	machines := map[string]*machine{}
	var own big.Int
	for _, info := range t {
		m := machines[info.Machine]
		if m == nil {
			m = &machine{inCgroup: map[uint64]float64{}}
			machines[info.Machine] = m
		}
		m.cpus.Or(&m.cpus, own.SetBytes(info.CPUs))
		m.ranks++
		for cgroup := range info.Quotas {
			m.inCgroup[cgroup]++
		}
	}
	for number, info := range t {
		m, cpus := machines[info.Machine], 0
		for _, word := range m.cpus.Bits() {
			cpus += bits.OnesCount(uint(word))
		}
		over := m.ranks > cpus
		for cgroup, quota := range info.Quotas {
			over = over || m.inCgroup[cgroup] > quota
		}
		here, anywhere = here || over && number == rank, anywhere || over
	}
	return here, anywhere
}

// home returns the CPU on which a rank should wait, if it is among more ranks than the CPUs that they share.
func (t rankTable) home(rank int) *int {
	var cpus []int
	mask := new(big.Int).SetBytes(t[rank].CPUs)
	for cpu := range mask.BitLen() {
		if mask.Bit(cpu) != 0 {
			cpus = append(cpus, cpu)
		}
	}
	sharing, before := 0, 0
	for other, info := range t {
		if other == rank {
			before = sharing
		}
		if info.Machine == t[rank].Machine && bytes.Equal(info.CPUs, t[rank].CPUs) {
			sharing++
		}
	}
	if len(cpus) < 2 || sharing <= len(cpus) {
		return nil
	}
	return &cpus[before%len(cpus)]
}

// hasNewRanks reports whether some rank is in its first generation, and so needs the job's settings.
func (t rankTable) hasNewRanks() bool {
	return slices.ContainsFunc(t, func(info rankInfo) bool { return !info.Rejoins })
}

// relaysFor reports whether a rank on another host than this one's may need the bootstrap service as a relay.
func (t rankTable) relaysFor(rank int) bool {
	return slices.ContainsFunc(t, func(info rankInfo) bool { return info.Relays && info.host() != t[rank].host() })
}

// checkByteOrder fails unless all ranks have the same byte order, since elements travel as they lie in memory.
func (t rankTable) checkByteOrder() error {
	if odd := slices.IndexFunc(t, func(info rankInfo) bool { return info.BigEndian != t[0].BigEndian }); odd >= 0 {
		return fmt.Errorf("%w: ranks 0 and %d have different byte orders; run all ranks on hosts that have the same", call.ErrMismatch, odd)
	}
	return nil
}

// checkTLS fails unless all ranks agree on what to encrypt. None adopts another's setting, which might be the weaker.
func (t rankTable) checkTLS() error {
	if odd := slices.IndexFunc(t, func(info rankInfo) bool { return info.TLS != t[0].TLS }); odd >= 0 {
		return fmt.Errorf("%w: TLS is used %v on rank 0, and %v on rank %d; give all ranks the same %s, or unset it on all",
			call.ErrMismatch, t[0].TLS, t[odd].TLS, odd, jobenv.TLS)
	}
	return nil
}

// checkReach fails if a rank has no transport that could connect it with some other rank.
func (t rankTable) checkReach(rank int) error {
	own := t[rank]
	for peer, other := range t {
		remote := other.host() != own.host()
		if slices.ContainsFunc(own.Endpoints, func(a mesh.Address) bool {
			return slices.ContainsFunc(other.Endpoints, func(b mesh.Address) bool {
				return a.Transport == b.Transport && (!remote || !a.SharedMemory && !b.SharedMemory)
			})
		}) {
			continue
		}
		advice := "give them one in common"
		if remote {
			advice += " that crosses between hosts, such as tcp"
		}
		return fmt.Errorf("%w: rank %d has transports %v and rank %d has %v; %s", call.ErrMismatch, rank, own.Endpoints, peer, other.Endpoints, advice)
	}
	return nil
}

// translate replaces the addresses that the ranks listen on with those that one rank should dial.
func (t rankTable) translate(rank int, route netaddr.Route) {
	own := t[rank]
	for peer, info := range t {
		inside := info.host() == own.host() && slices.Equal(info.Advertised.Hosts, own.Advertised.Hosts)
		for i, e := range info.Endpoints {
			info.Endpoints[i].Addr = []byte(info.Advertised.Translate(string(e.Addr), route, inside))
		}
		t[peer].Standby = info.Advertised.Translate(info.Standby, route, inside)
	}
}
