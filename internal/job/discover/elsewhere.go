package discover

import (
	"context"
	"fmt"
	"math"
	"net"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/job"
)

// elsewhere is part of the venues whose service no rank hosts.
type elsewhere struct{}

func (elsewhere) prepare(context.Context, *job.Options) error { return nil }
func (elsewhere) tidy()                                       {}

// given is the venue of ranks that have the ID.
type given struct {
	elsewhere
	id control.ID
}

func parseGiven(text string, tls bool) (venue, error) {
	id, err := control.ParseID(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; %s", jobenv.ID, err, byHand)
	}
	if tls && !id.TLS() {
		return nil, fmt.Errorf("%s asks for TLS, but the job of %s has none; use tutti run --tls, or unset %[1]s", jobenv.TLS, jobenv.ID)
	}
	return given{id: id}, nil
}

func (g given) find(context.Context) ([]control.ID, error) { return []control.ID{g.id}, nil }

func (g given) describe() (awaited, advice string) {
	return "the service of " + g.id.String(), "check that it is running"
}

// requested is the venue of ranks that ask a running service for the ID of their job's name.
type requested struct {
	elsewhere
	request bootstrap.Request
}

func newRequested(r bootstrap.Request) (venue, error) {
	return requested{request: r}, checkAddress(r.Addr)
}

func (r requested) find(ctx context.Context) ([]control.ID, error) {
	id, err := bootstrap.RequestID(ctx, r.request)
	if err == nil && r.request.TLS && !id.TLS() {
		err = control.Refuse(control.Conflict, control.NoRank, "only some ranks ask for TLS; set "+jobenv.TLS+" on all or on none")
	}
	return []control.ID{control.ID(id)}, err
}

func (r requested) describe() (awaited, advice string) {
	return "the service at " + r.request.Addr, "start tutti bootstrap there"
}

func checkAddress(addr string) error {
	if _, port, err := net.SplitHostPort(addr); err != nil || !above(port, 0) || above(port, math.MaxUint16) {
		return fmt.Errorf("%q is not host:port; give the address that tutti bootstrap has printed", addr)
	}
	return nil
}
