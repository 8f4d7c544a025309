package control

import (
	"crypto/rand"
	"errors"
	"io"
	"net"
	"slices"
	"time"
)

// A running job grows by forming a larger one. Newcomers wait for that at a service, under an ID that they and the job hold.
// The service keeps them apart from that ID's own job, which may have ended long ago, or never have formed.

// admissionBeat is how often the service shows newcomers, and the rank that watches for them, that it is still there.
const admissionBeat = time.Second

// An admission is the newcomers of one ID, and the ranks that watch for them. It is guarded by the service's lock.
type admission struct {
	waiting  []*newcomer
	watchers []*newcomer
}

// A newcomer is the connection of one, or of a watcher.
type newcomer struct {
	out      *outbox
	launched int // the rank that its launcher gave it, or NoRank
	job      *job
	rank     int // in that, once it is invited
}

func (a *admission) count() []byte {
	return message{Kind: kindWaiting, Rank: min(len(a.waiting), MaxRanks-1)}.frame()
}

func (a *admission) announce() {
	for _, w := range a.watchers {
		w.out.post(a.count())
	}
}

// serveWaiting serves the connection of one [Apply] or [WatchNewcomers] until it ends.
func (s *Service) serveWaiting(j *job, m *member, purpose message, conn net.Conn) error {
	a, n := &j.admission, &newcomer{out: m.out, launched: purpose.Rank}
	list := &a.watchers
	if purpose.Kind == kindApply {
		list = &a.waiting
	}
	s.mu.Lock()
	*list = append(*list, n)
	n.out.post(message{Kind: kindWelcome}.frame())
	a.announce()
	s.mu.Unlock()
	s.running.Go(func() { n.out.deliver(conn) })
	s.running.Go(func() {
		for ticks := time.Tick(admissionBeat); ; {
			select {
			case <-ticks:
				n.out.post(message{Kind: kindDelay}.frame())
			case <-m.gone:
				return
			}
		}
	})
	_, err := io.Copy(io.Discard, conn)
	s.mu.Lock()
	defer s.mu.Unlock()
	*list = slices.DeleteFunc(*list, func(other *newcomer) bool { return other == n })
	a.announce()
	if n.job != nil {
		n.job.decline(n.rank, "it has gone")
	}
	return err
}

// serveAdmit serves the connection of one [Admit].
func (s *Service) serveAdmit(j *job, request message, conn net.Conn) error {
	if err := request.Entry.check(); err != nil {
		return err
	}
	invitation, err := s.invite(j, request.Entry.Size)
	if err == nil {
		_, err = conn.Write(invitation.frame())
	}
	return err
}

// invite starts a job for so many ranks and the newcomers, if there are any.
func (s *Service) invite(j *job, ranks int) (message, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := &j.admission
	invited := a.waiting[:min(len(a.waiting), MaxRanks-ranks)]
	invitation := message{Kind: kindWelcome, Entry: &entry{Size: ranks + len(invited)}, Body: []byte(rand.Text())}
	if len(invited) == 0 {
		return invitation, nil
	}
	next, err := s.start(j.id.Next(invitation.Body))
	if err != nil {
		return message{}, errors.New("the service is closing")
	}
	for i, n := range invited {
		n.job, n.rank = next, ranks+i
		n.out.post(message{Kind: kindInvite, Entry: &entry{Rank: n.rank, Size: invitation.Entry.Size}, Body: invitation.Body}.frame())
	}
	a.waiting = slices.Clone(a.waiting[len(invited):])
	a.announce()
	if at := slices.Index(s.ended, j.id.job); at >= 0 { // or the jobs that it has grown into would push it out
		s.ended = append(slices.Delete(s.ended, at, at+1), j.id.job)
	}
	return invitation, nil
}

// Waiting returns the ranks that a launcher has given to the newcomers that are waiting under id.
func (s *Service) Waiting(id ID) (ranks []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[id.job]; j != nil {
		for _, n := range j.admission.waiting {
			if n.launched != NoRank {
				ranks = append(ranks, n.launched)
			}
		}
	}
	return ranks
}

// Formed reports whether all ranks of the job have joined it, at some time.
func (s *Service) Formed(id ID) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.jobs[id.job] != nil && s.jobs[id.job].formed
}
