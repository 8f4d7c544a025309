package discover

import (
	"context"
	"fmt"
	"math"
	"net"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/job"
)

// external is embedded by the methods whose service no rank hosts.
type external struct{}

func (external) prepare(context.Context, *job.Rank) (*control.Service, error) { return nil, nil }
func (external) cleanUp()                                                     {}

// givenID is the method for ranks that have been given the ID.
type givenID struct {
	external
	id control.ID
}

func parseGivenID(text string) (method, error) {
	id, err := control.ParseID(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; %s", jobenv.ID, err, byHand)
	}
	return givenID{id: id}, nil
}

func (g givenID) find(context.Context) ([]control.ID, error) { return []control.ID{g.id}, nil }

func (g givenID) describe() (awaited, advice string) {
	return "the service of " + g.id.String(), "check that it is running"
}

// idService is the method for ranks that ask a running service for the ID that belongs to their job's name.
type idService struct {
	external
	addr, secret, name string
}

func newIDService(addr, secret, name string) (method, error) {
	if _, port, err := net.SplitHostPort(addr); err != nil || !above(port, 0) || above(port, math.MaxUint16) {
		return nil, fmt.Errorf("%q is not host:port; give the address that tutti bootstrap has printed", addr)
	}
	return idService{addr: addr, secret: secret, name: name}, nil
}

func (s idService) find(ctx context.Context) ([]control.ID, error) {
	id, err := control.RequestID(ctx, s.addr, s.secret, s.name)
	return []control.ID{id}, err
}

func (s idService) describe() (awaited, advice string) {
	return "the service at " + s.addr, "start tutti bootstrap there"
}
