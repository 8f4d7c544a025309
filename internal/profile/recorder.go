package profile

import (
	"math/bits"
	"slices"
	"time"

	"github.com/tutti/tutti/internal/engine/trace"
)

const (
	// maxRecords bounds a rank's memory, to about 3 MiB. Merged records do not count, but they are few.
	maxRecords = 8192
	recentBits = 8
)

// A recorder sums up the events of one rank. The engine's lock guards it.
type recorder struct {
	records []Record
	places  map[Key]int32
	// recent caches indexes of records, plus one, because hashing a key's strings would cost more than the rest of observe.
	recent   [1 << recentBits]int32
	regions  []Region
	regionAt map[string]int
	peers    []Peer // by rank
	timeline spanLog
}

func newRecorder(size int, timeline bool) *recorder {
	return &recorder{
		records: []Record{}, regions: []Region{}, // not nil, so that a profile has [] and never null
		places: map[Key]int32{}, regionAt: map[string]int{}, peers: make([]Peer, size),
		timeline: spanLog{on: timeline, room: max(maxSpans/size, leastSpansPerRank)},
	}
}

func (r *recorder) observe(ev *trace.Event) {
	peer := max(ev.Peer, NoPeer)
	if r.timeline.on {
		r.timeline.add(ev, peer)
	}
	if ev.Class == trace.RegionEnd {
		r.addRegion(ev)
		return
	}
	record, bytes := r.recordOf(ev, peer), int64(ev.Bytes)
	if record.Count == 0 || ev.Blocked < record.Least {
		record.Least = ev.Blocked
	}
	record.Count++
	record.Bytes += bytes
	record.Time += ev.Blocked
	record.Most = max(record.Most, ev.Blocked)
	switch {
	case ev.Fault != nil:
		record.Failed++
	case peer == NoPeer:
	case ev.Class == trace.SendCall:
		r.peers[peer].Sent++
		r.peers[peer].SentBytes += bytes
	case ev.Class == trace.ReceiveCall:
		r.peers[peer].Received++
		r.peers[peer].ReceivedBytes += bytes
	}
}

func (r *recorder) addRegion(ev *trace.Event) {
	i, known := r.regionAt[ev.Region]
	if !known {
		i, r.regions = len(r.regions), append(r.regions, Region{Name: ev.Region})
		r.regionAt[ev.Region] = i
	}
	r.regions[i].Count++
	r.regions[i].Time += ev.Elapsed
}

func (r *recorder) recordOf(ev *trace.Event, peer int) *Record {
	const golden = 0x9e3779b97f4a7c15
	bucket := bits.Len(uint(ev.Bytes))
	size := int64(uint64(1) << bucket >> 1)
	hash := uint64(peer)<<32 + uint64(bucket)<<24 + digest(ev.Call)<<12 + digest(ev.Region)
	recent := &r.recent[hash*golden>>(64-recentBits)]
	if *recent != 0 {
		if k := &r.records[*recent-1]; k.Size == size && k.Peer == peer && k.Nonblocking == ev.Nonblocking && k.Call == ev.Call &&
			k.Region == ev.Region && k.Algorithm == ev.Algorithm && !k.Merged {
			return k
		}
	}
	place := r.placeOf(Key{
		Call: ev.Call, Kind: ev.Class.String(), Nonblocking: ev.Nonblocking, Region: ev.Region, Algorithm: ev.Algorithm, Peer: peer, Size: size,
	})
	*recent = place + 1
	return &r.records[place]
}

// digest is a cheap hash that tells most names apart.
func digest(name string) uint64 {
	if name == "" {
		return 0
	}
	return uint64(len(name))<<7 + uint64(name[len(name)-1]) + uint64(name[len(name)/2])<<3
}

func (r *recorder) placeOf(key Key) int32 {
	place, known := r.places[key]
	if !known && len(r.records) >= maxRecords {
		key = Key{Call: key.Call, Kind: key.Kind, Nonblocking: key.Nonblocking, Peer: NoPeer, Merged: true}
		place, known = r.places[key]
	}
	if !known {
		place, r.records = int32(len(r.records)), append(r.records, Record{Key: key})
		r.places[key] = place
	}
	return place
}

// fill gives an update copies of the sums, and the spans since the last one.
func (r *recorder) fill(u *update, counters []trace.PeerCounters, wall time.Duration) {
	u.Wall, u.Records, u.Regions, u.Peers = wall, slices.Clone(r.records), slices.Clone(r.regions), []Peer{}
	for rank, p := range r.peers {
		p.LinkBytes, p.Waited = counters[rank].Bytes, counters[rank].Waited
		if p != (Peer{}) {
			p.Rank = rank
			u.Peers = append(u.Peers, p)
		}
	}
	u.Spans, u.Dropped, r.timeline.spans = r.timeline.spans, r.timeline.dropped, nil
}
