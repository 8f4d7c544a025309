package control

import "time"

// This file keeps superseded names until their users have moved to the new ones.

// A Handle lets a *bootstrap.Service give out its [Service].
type Handle struct{ service *Service }

// Hold returns the Handle of a service.
func Hold(service *Service) Handle { return Handle{service} }

func (h Handle) held() *Service { return h.service }

// JobsOf returns the Service within a *bootstrap.Service. New code calls [Listen] instead.
func JobsOf(service interface{ held() *Service }) *Service { return service.held() }

// Pulse is the former name of [Liveness].
type Pulse = Liveness

// Remainder is the former name of [JobState].
type Remainder = JobState

// The former names of [Notified] and [MaxPayload].
const (
	Noted   = Notified
	MaxNote = MaxPayload
)

// Tell is the former name of [Session.Send].
func (s *Session) Tell(to int, payload []byte) error { return s.Send(to, payload) }

// Patience is the former name of [Session.ReplyTimeout].
func (s *Session) Patience() time.Duration { return s.ReplyTimeout() }
