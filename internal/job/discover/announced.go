package discover

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/job"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/net/secure"
)

// A store carries a secret line of text, the announcement, from rank 0 to the other ranks.
type store interface {
	post(ctx context.Context, announcement string) error
	read(ctx context.Context) (announcement string, err error)
	cleanUp()
	describe() (awaited, advice string)
}

// maxAnnouncement bounds what is read from a store, and maxHosts keeps announcements within it.
const (
	maxAnnouncement = 4 << 10
	maxHosts        = 32
)

var errBadAnnouncement = errors.New("rank 0's address is unreadable; run the same version of tutti on every rank")

// announced is the method for ranks that have a store. Rank 0 listens where it can, and posts an announcement:
// the ID, the port, and the hosts at which it may be found, separated by spaces.
type announced struct {
	store
	oneHost bool
	own     []control.ID // on rank 0
}

func (v *announced) prepare(ctx context.Context, r *job.Rank) (service *control.Service, err error) {
	at, err := r.Listen().ForService(v.oneHost, r.SharedPort() != 0, netaddr.OwnInterfaces)
	if err == nil {
		err = at.Ports.Try(func(port uint16) (err error) {
			service, err = control.Listen(netip.AddrPortFrom(at.Host, port).String(), control.ServiceConfig{Log: r.Log()})
			return err
		})
	}
	if err != nil {
		return nil, call.Invalid("rank 0 cannot listen: %v", err)
	}
	// The ID is a shared one, so that a rank that has read an earlier job's announcement is told to try again.
	port := service.Addr().Port()
	id, err := control.SharedID(netip.AddrPortFrom(netaddr.Dialable(at.Host), port).String(), rand.Text()+rand.Text(), secure.BetweenHosts)
	if err != nil {
		return service, err
	}
	id = id.Named(rand.Text())
	if err := service.Serve(id); err != nil {
		return service, err
	}
	v.own = []control.ID{id}
	words := append([]string{id.Text(), strconv.Itoa(int(port) + at.Advertised.Shift)}, at.Advertised.Hosts[:min(len(at.Advertised.Hosts), maxHosts)]...)
	return service, v.post(ctx, strings.Join(words, " "))
}

func (v *announced) find(ctx context.Context) (ids []control.ID, err error) {
	if v.own != nil {
		return v.own, nil
	}
	announcement, err := v.read(ctx)
	if err != nil {
		return nil, err
	}
	words := strings.Fields(announcement)
	if len(words) < 3 {
		return nil, errBadAnnouncement
	}
	id, err := control.ParseID(words[0])
	if err != nil {
		return nil, errBadAnnouncement
	}
	for _, host := range netaddr.OwnInterfaces().Likeliest(words[2:]) {
		if id, err = id.Via(net.JoinHostPort(host, words[1])); err != nil {
			return nil, errBadAnnouncement
		}
		ids = append(ids, id)
	}
	return ids, nil
}
