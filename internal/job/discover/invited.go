package discover

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/job"
	"github.com/tutti/tutti/internal/net/netaddr"
)

// A board carries a secret line of text from rank 0 to the others.
type board interface {
	post(ctx context.Context, invitation string) error
	read(ctx context.Context) (invitation string, err error)
	tidy()
	describe() (awaited, advice string)
}

// maxInvitation bounds what is read from a board, and maxHosts keeps invitations within it.
const (
	maxInvitation = 4 << 10
	maxHosts      = 32
)

var errBadInvitation = errors.New("rank 0's address is unreadable; run the same version of tutti on every rank")

// invited is the venue of ranks that have a board. Rank 0 listens where it can, and posts an invitation:
// the ID, the port, and the hosts that it may be found at, with spaces between.
type invited struct {
	board
	tls, oneHost bool
	own          []control.ID // on rank 0
}

func (v *invited) prepare(ctx context.Context, o *job.Options) error {
	at, err := o.Spec.ForService(v.oneHost, o.SharedPort() != 0, netaddr.OwnInterfaces)
	if err == nil {
		err = at.Ports.Try(func(port uint16) (err error) {
			o.Service, err = bootstrap.Listen(netip.AddrPortFrom(at.Host, port).String(), bootstrap.WithLogger(o.Log))
			return err
		})
	}
	if err != nil {
		return engine.Invalid("rank 0 cannot listen: %v", err)
	}
	// With a shared ID, a rank that has read an earlier job's invitation is told to try again.
	port := o.Service.Addr().Port()
	id, err := control.SharedID(netip.AddrPortFrom(netaddr.Dialable(at.Host), port).String(), rand.Text()+rand.Text(), v.tls)
	if err != nil {
		return err
	}
	id = id.Named(rand.Text())
	if err := control.JobsOf(o.Service).Serve(id); err != nil {
		return err
	}
	v.own = []control.ID{id}
	words := append([]string{id.Text(), strconv.Itoa(int(port) + at.Advertised.Shift)}, at.Advertised.Hosts[:min(len(at.Advertised.Hosts), maxHosts)]...)
	return v.post(ctx, strings.Join(words, " "))
}

func (v *invited) find(ctx context.Context) (ids []control.ID, err error) {
	if v.own != nil {
		return v.own, nil
	}
	invitation, err := v.read(ctx)
	if err != nil {
		return nil, err
	}
	words := strings.Fields(invitation)
	if len(words) < 3 {
		return nil, errBadInvitation
	}
	id, err := control.ParseID(words[0])
	if err != nil {
		return nil, errBadInvitation
	}
	if v.tls && !id.TLS() {
		return nil, absent("the job that rank 0 announces has no TLS, and this rank asks for it")
	}
	for _, host := range netaddr.OwnInterfaces().Likeliest(words[2:]) {
		if id, err = id.Via(net.JoinHostPort(host, words[1])); err != nil {
			return nil, errBadInvitation
		}
		ids = append(ids, id)
	}
	return ids, nil
}
