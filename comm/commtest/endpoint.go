package commtest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/tutti/tutti/internal/link/heaplink"
	"github.com/tutti/tutti/internal/link/linkio"
	"github.com/tutti/tutti/transport"
)

// An endpoint is one rank's place on a [Network].
type endpoint struct {
	network *Network
	job     *job
	index   int // among the network's endpoints
	rank    int
	*heaplink.Listener
}

func (e *endpoint) Addr() string { return strconv.Itoa(e.index) }

func (e *endpoint) Dial(ctx context.Context, addr string) (transport.Link, error) {
	target, near, far, err := e.connect(addr)
	if err != nil {
		return nil, err
	}
	if err = target.Hand(ctx, far); err == nil {
		return near, nil
	}
	if errors.Is(err, net.ErrClosed) {
		err = fmt.Errorf("rank %d no longer listens", target.rank)
	}
	linkio.Drop(near)
	linkio.Drop(far)
	return nil, err
}

func (e *endpoint) connect(addr string) (target *endpoint, near, far *link, err error) {
	n := e.network
	n.mu.Lock()
	defer n.mu.Unlock()
	index, err := strconv.Atoi(addr)
	if err != nil || index < 0 || index >= len(n.endpoints) {
		return nil, nil, nil, fmt.Errorf("address %q is on another network; give all ranks the same one", addr)
	}
	target = n.endpoints[index]
	w := e.job.wire(pairOf(e.rank, target.rank))
	if w.cut {
		return nil, nil, nil, errCut
	}
	near, far = w.newLink(&n.mu)
	return target, near, far, nil
}
