package recovery

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/net/auth"
	"github.com/tutti/tutti/internal/net/secure"
)

// idOf returns the ID of the job of the leader's view.
func (a *agreement) idOf(v view) (control.ID, error) {
	host, endpointPort, _ := net.SplitHostPort(a.addrs[a.status.Leader]) // if it is malformed, so is the ID's
	port, _ := strconv.Atoi(endpointPort)
	addr := net.JoinHostPort(host, strconv.Itoa(port+v.PortAbove))
	return control.KeyedID(addr, secure.Key{Secret: auth.Derive(a.key.Secret, "job", []byte(v.Nonce)), TLS: a.key.TLS})
}

// host starts a service for a job of members, and invites them.
func (a *agreement) host(members []int) (view, error) {
	a.closeService() // it stayed open until now to tell late ranks that its job had failed
	var service *control.Service
	err := a.listenAt.Ports.Try(func(port uint16) (err error) {
		service, err = control.Listen(netip.AddrPortFrom(a.listenAt.Host, port).String(), control.ServiceConfig{Log: a.log})
		return err
	})
	if err != nil {
		return view{}, err
	}
	a.service = service
	v := view{PortAbove: int(service.Addr().Port()) - a.listener.Addr().(*net.TCPAddr).Port, Nonce: rand.Text(), Gone: a.gone}
	id, err := a.idOf(v)
	if err != nil {
		return view{}, err
	}
	if err := service.Serve(id); err != nil {
		return view{}, err
	}
	a.invite(members, v)
	return v, nil
}

func (a *agreement) invite(members []int, v view) {
	invited := make(map[int]uint64, len(members))
	for _, rank := range members {
		invited[rank] = a.statuses[rank].Attempt
	}
	a.update(func() { a.hosted, a.invited, a.status.Awaited = v, invited, nil })
}

func (a *agreement) closeService() {
	if a.service != nil {
		_ = a.service.Close()
		a.service = nil
	}
}

// commit binds this rank to a view, and makes sure that the ranks that it excludes cannot count on this rank.
func (a *agreement) commit(v view) error {
	if contains(v.Gone, a.rank) {
		return fmt.Errorf("%w: an invitation to a job without this rank", errMalformed)
	}
	a.drop(v.Gone)
	a.exclude(v.Gone)
	err := a.fenceAll(v.Gone)
	return cmp.Or(a.interruption(), err)
}

// form joins the job of a view. It returns nil if join did, whatever else happens, since the caller then owns a job.
func (a *agreement) form(v view, join JoinFunc) error {
	id, err := a.idOf(v)
	if err != nil {
		return err
	}
	members := ranksExcept(len(a.addrs), v.Gone)
	number, _ := slices.BinarySearch(members, a.rank)
	ctx, cancel := context.WithCancel(a.ctx)
	defer cancel()
	joined := make(chan error, 1)
	go func() { joined <- join(ctx, id, number, len(members)) }()
	if a.status.Leader == a.rank {
		return a.lead(id, members, joined)
	}
	for {
		select {
		case err := <-joined:
			return err
		case r := <-a.reports:
			a.absorb(r)
			if a.isGone(a.status.Leader) {
				cancel()
			}
		}
	}
}

// lead tells the service which members will not join. After the leader's own join it waits for theirs to end,
// because they would give up if the leader left meanwhile.
func (a *agreement) lead(id control.ID, members []int, joined <-chan error) error {
	service := a.service
	joining := slices.DeleteFunc(slices.Clone(members), func(rank int) bool { return rank == a.rank })
	var interrupted <-chan struct{}
	for joined != nil || len(joining) > 0 {
		select {
		case err := <-joined:
			if err != nil {
				service.Exited(id, 0)
				return err
			}
			joined, interrupted = nil, a.ctx.Done()
		case <-interrupted:
			return nil
		case r := <-a.reports:
			a.absorb(r)
			joining = slices.DeleteFunc(joining, func(rank int) bool {
				st := a.statuses[rank]
				if a.isGone(rank) || st.Attempt != a.invited[rank] {
					number, _ := slices.BinarySearch(members, rank)
					a.tasks.Go(func() { service.Exited(id, number) })
					return true
				}
				return st.Leader == nobody
			})
		}
	}
	return nil
}
