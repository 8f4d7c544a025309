package recovery

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/net/auth"
)

// idOf returns the ID of the job that the leader has planned.
func (m *meeting) idOf(p plan) (control.ID, error) {
	host, standbyPort, _ := net.SplitHostPort(m.addrs[m.status.Follows]) // if it is malformed, so is the ID's
	port, _ := strconv.Atoi(standbyPort)
	addr := net.JoinHostPort(host, strconv.Itoa(port+p.PortAbove))
	return m.sharedID(addr, hex.EncodeToString(auth.Derive(m.key.Secret, "job", []byte(p.Nonce))), m.key.TLS)
}

// host starts a service for a job of members, and invites them.
func (m *meeting) host(members []int) (plan, error) {
	m.closeService() // only now, so that those late for its job were told that it had failed
	var service *bootstrap.Service
	err := m.station.Ports.Try(func(port uint16) (err error) {
		service, err = bootstrap.Listen(netip.AddrPortFrom(m.station.Host, port).String(), bootstrap.WithLogger(m.log))
		return err
	})
	if err != nil {
		return plan{}, err
	}
	m.service = service
	p := plan{PortAbove: int(service.Addr().Port()) - m.listener.Addr().(*net.TCPAddr).Port, Nonce: rand.Text(), Gone: m.gone}
	id, err := m.idOf(p)
	if err != nil {
		return plan{}, err
	}
	if err := control.JobsOf(service).Serve(id); err != nil {
		return plan{}, err
	}
	m.invite(members, p)
	return p, nil
}

func (m *meeting) invite(members []int, p plan) {
	invited := make(map[int]uint64, len(members))
	for _, rank := range members {
		invited[rank] = m.heard[rank].Ticket
	}
	m.update(func() { m.hosted, m.invited, m.status.Awaited = p, invited, nil })
}

func (m *meeting) closeService() {
	if m.service != nil {
		_ = m.service.Close()
		m.service = nil
	}
}

// commit binds this rank to a plan, and makes sure that those whom it leaves out cannot count on this rank.
func (m *meeting) commit(p plan) error {
	if contains(p.Gone, m.rank) {
		return fmt.Errorf("%w: an invitation to a job without this rank", errMalformed)
	}
	m.drop(p.Gone)
	m.leaveOut(p.Gone)
	err := m.dismissAll(p.Gone)
	return cmp.Or(m.interruption(), err)
}

// form joins the job of a plan. It returns nil if join did, whatever else happens, since the caller then owns a job.
func (m *meeting) form(p plan, join JoinFunc) error {
	id, err := m.idOf(p)
	if err != nil {
		return err
	}
	members := ranksExcept(len(m.addrs), p.Gone)
	number, _ := slices.BinarySearch(members, m.rank)
	ctx, cancel := context.WithCancel(m.ctx)
	defer cancel()
	joined := make(chan error, 1)
	go func() { joined <- join(ctx, id, number, len(members)) }()
	if m.status.Follows == m.rank {
		return m.lead(id, members, joined)
	}
	for {
		select {
		case err := <-joined:
			return err
		case n := <-m.news:
			m.absorb(n)
			if m.isGone(m.status.Follows) {
				cancel()
			}
		}
	}
}

// lead tells the service of members that will not come. After its own join it waits for theirs to end, for they would
// give up if this rank left meanwhile.
func (m *meeting) lead(id control.ID, members []int, joined <-chan error) error {
	service := m.service
	joining := slices.DeleteFunc(slices.Clone(members), func(rank int) bool { return rank == m.rank })
	var interrupted <-chan struct{}
	for joined != nil || len(joining) > 0 {
		select {
		case err := <-joined:
			if err != nil {
				control.JobsOf(service).Exited(id, 0)
				return err
			}
			joined, interrupted = nil, m.ctx.Done()
		case <-interrupted:
			return nil
		case n := <-m.news:
			m.absorb(n)
			joining = slices.DeleteFunc(joining, func(rank int) bool {
				st := m.heard[rank]
				if m.isGone(rank) || st.Ticket != m.invited[rank] {
					number, _ := slices.BinarySearch(members, rank)
					m.tasks.Go(func() { control.JobsOf(service).Exited(id, number) })
					return true
				}
				return st.Follows == nobody
			})
		}
	}
	return nil
}
