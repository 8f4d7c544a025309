package p2p

import "time"

const (
	// assumedRate, in bytes a second, stands in until more has been measured.
	assumedRate = 32 << 20
	// headroom covers the time for which data waits in queues and for its receive. It also lets the measured rate grow.
	headroom = 4
	// maxWindow bounds one peer's window, and maxGranted what a rank adds to the first windows of all.
	maxWindow, maxGranted = 64 << 20, 128 << 20
	// minMeasured keeps the clock off the way of short messages.
	minMeasured = 4 << 10
)

// A flight measures how much must be in flight to a peer on another host, so that the line never waits for an answer.
// That is bandwidth times delay, which is the most that has been written within a round trip.
type flight struct {
	roundTrip time.Duration // 0 within a host
	began     time.Time     // the present round trip
	bytes     int           // written in that
	most      int
	asked     int // the window last asked for
}

func (f *flight) wrote(now time.Time, bytes int) {
	if now.Sub(f.began) > f.roundTrip {
		f.began, f.bytes = now, 0
	}
	f.bytes += bytes
	f.most = max(f.most, f.bytes)
}

// wanted returns how many bytes should be under way.
func (f *flight) wanted() int {
	return min(headroom*max(f.most, int(f.roundTrip.Seconds()*assumedRate)), maxWindow)
}

// InFlight returns how many bytes a long call should have under way to a peer. It is 0 on one host.
func (e *Endpoint) InFlight() int { return e.inFlight }

// measure counts bytes that the link has taken, and asks for a larger window if they need one.
func (p *peer) measure(bytes int) {
	f, e := &p.flight, p.endpoint
	if f.roundTrip == 0 || bytes < minMeasured {
		return
	}
	f.wrote(time.Now(), bytes)
	wanted := f.wanted()
	e.inFlight = max(e.inFlight, wanted)
	if wanted > max(p.credit.window, f.asked) {
		f.asked = min(wanted+wanted/2, maxWindow)
		p.out.control = append(p.out.control, header{kind: frameWindow, size: uint64(f.asked)})
	}
}

// grant answers the request for a window. It leaves something for the other peers.
func (p *peer) grant(wanted int) {
	e := p.endpoint
	if more := min(min(wanted, maxWindow)-p.credit.granted, (maxGranted-e.granted)/2); more > 0 {
		e.granted, p.credit.granted = e.granted+more, p.credit.granted+more
		p.out.control = append(p.out.control, header{kind: frameGrant, size: uint64(more)})
	}
}

// early returns how many bytes of a message may follow its RTS unasked. It leaves credit for short messages.
func (p *peer) early(size int) int {
	most := min(p.flight.wanted()/2, p.credit.available-cost(p.endpoint.eagerLimit))
	if size <= most {
		return size
	}
	return max(most, 0) / offsetUnit * offsetUnit
}
