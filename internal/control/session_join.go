package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tutti/tutti/internal/net/heartbeat"
)

// Join enters the job as one of size ranks, waits for the others, and returns everybody's cards in rank order.
// A card is at most 4 KiB and means nothing to the service. A job has at most 65,536 ranks.
//
// From then on the session and the service exchange heartbeats, whether or not anybody calls Next, and each
// gives up the other after hearing none for the silence limit. Zero is no limit. Time in which the listening process
// does not run is not counted, so a whole job can be suspended.
//
// The job fails for all ranks if two take the same rank, if sizes disagree, or if one is lost or gives up before
// the last arrives. If ctx ends, the error wraps ctx.Err() and names the ranks that had not arrived.
func (s *Session) Join(ctx context.Context, rank, size int, card []byte, silence time.Duration) ([][]byte, error) {
	cards, err := s.join(ctx, entry{Rank: rank, Size: size, Silence: silence, Process: s.process, Card: card})
	if err != nil {
		return nil, fmt.Errorf("bootstrap: join as rank %d of %d: %w", rank, size, err)
	}
	s.size.Store(int64(size))
	return cards, nil
}

// Decline is for a rank that finds that it cannot join. It fails the job for the others, who are told why, and closes the session.
func (s *Session) Decline(rank int, why string) {
	if checkRank(rank, MaxRanks) == nil && !s.joinCalled.Swap(true) {
		s.out.post(message{Kind: kindDecline, Rank: rank, Body: []byte(why[:min(len(why), MaxPayload/2)])}.frame())
	}
	_ = s.Close()
}

func (s *Session) join(ctx context.Context, e entry) (cards [][]byte, err error) {
	if err := e.check(); err != nil {
		return nil, err
	}
	if s.joinCalled.Swap(true) {
		return nil, errors.New("the session has called Join before; dial a new one")
	}
	defer func() {
		if err != nil {
			s.HangUp()
		}
	}()
	s.enter(e)
	stop := context.AfterFunc(ctx, func() {
		// The refusal that this brings names the absent ranks, so no traffic is needed while waiting.
		time.AfterFunc(replyTimeout, s.in.interrupt)
		s.out.post(message{Kind: kindGiveUp}.frame())
	})
	reply, err := s.read(e.Size)
	enrolled := err == nil && reply.Kind == kindEnrolled
	if enrolled {
		reply, err = s.read(e.Size)
	}
	stop()

	refused := err == nil && reply.Kind == kindRefusal
	switch {
	case ctx.Err() != nil && refused:
		return nil, fmt.Errorf("%w: %w", ctx.Err(), refusalIn(reply))
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case refused:
		return nil, refusalIn(reply)
	case err != nil:
		return nil, s.brokenJoin(err, enrolled)
	case reply.Kind != kindTable:
		return nil, errBadTable
	}
	s.out.post(message{Kind: kindHasTable}.frame())
	return reply.Table.cards(e.Size)
}

// enter asks to join, and starts the heartbeats.
func (s *Session) enter(e entry) {
	s.out.post(message{Kind: kindJoin, Entry: &e}.frame())
	s.entered.Store(true)
	go s.in.receive(s.stream, maxTableFrame(e.Size))
	s.entry = e
	if e.Silence > 0 {
		go s.sendHeartbeats(e.Silence)
		go s.watchService(e.Silence)
		go heartbeat.ReportLag(e.Silence, s.mux.CloseChan(), func(delay time.Duration) { s.out.post(message{Kind: kindDelay, Delay: delay}.frame()) })
	}
}

// Absent returns the ranks that a Join in progress is waiting for, as in "ranks 2-3", or "" if the service does not say.
func (s *Session) Absent(ctx context.Context) string {
	if !s.entered.Load() {
		return ""
	}
	s.out.post(message{Kind: kindAbsent}.frame())
	select {
	case ranks := <-s.absent:
		return ranks
	case <-time.After(s.ReplyTimeout()):
	case <-ctx.Done():
	}
	return ""
}

// brokenJoin explains the end of the service before the job had formed.
func (s *Session) brokenJoin(err error, enrolled bool) error {
	err = s.broken(err)
	switch host := int(s.host.Load()); {
	case s.closed.Load():
	case host != NoRank:
		return &Refusal{RankLost, host, fmt.Sprintf("rank %d was lost while the job was forming: %v", host, err)}
	case s.id.shared() && !enrolled:
		return &Refusal{Unavailable, NoRank, err.Error()} // the service may have been that of the previous job
	}
	return err
}

// sendHeartbeats pings the service, whose answers count as its heartbeats.
func (s *Session) sendHeartbeats(limit time.Duration) {
	for ticks := time.Tick(heartbeat.Interval(limit)); ; {
		select {
		case <-ticks:
			_, _ = s.mux.Ping() // it fails only once the session has ended
		case <-s.mux.CloseChan():
			return
		}
	}
}

// watchService interrupts the reader if the service falls silent. It leaves the connection open,
// or a service that resumed would report this rank as lost.
func (s *Session) watchService(limit time.Duration) {
	if s.heartbeats.AwaitSilence(limit, s.mux.CloseChan()) {
		s.silentFor.Store(int64(limit))
		s.in.interrupt()
	}
}
