package comm_test

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/test/linktest"
	"github.com/tutti/tutti/transport"
	"github.com/tutti/tutti/transport/inproc"
	"github.com/tutti/tutti/transport/shm"
	"github.com/tutti/tutti/transport/tcp"
)

type renamed struct{ transport.Transport }

func (renamed) Name() string { return "mine" }

// redeclared states other traits than those of the transport that it wraps.
type redeclared struct {
	transport.Transport
	traits transport.Traits
}

func (r redeclared) Listen(ctx context.Context, cfg transport.Config) (transport.Endpoint, error) {
	defer cfg.Declare(r.traits)
	return r.Transport.Listen(ctx, cfg)
}

// loopbackTransport is a user's transport that declares nothing.
func loopbackTransport(name string) transport.Transport {
	return transport.FromConn(name,
		func(context.Context, transport.Config) (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") },
		func(ctx context.Context, addr string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", addr)
		})
}

func TestTraitsAndNotNamesSayWhetherRanksShareMemory(t *testing.T) {
	t.Parallel()
	memory := inproc.New()
	if runtime.GOOS == "linux" {
		memory = shm.New()
	}
	// A tuning file that does not fit makes rank 0 log the job's shape, by which algorithms are chosen.
	tuning := filepath.Join(t.TempDir(), "tuning")
	require.NoError(t, os.WriteFile(tuning, []byte("tutti tuning 1\nend\n"), 0o600))
	for name, c := range map[string]struct {
		links  transport.Transport
		shared bool
	}{
		"built in":           {memory, true},
		"renamed":            {renamed{memory}, true},
		"embedded":           {struct{ transport.Transport }{memory}, true},
		"the user's own":     {redeclared{loopbackTransport("mine"), transport.Traits{SharedMemory: true}}, true},
		"declared a network": {redeclared{memory, transport.Traits{}}, false},
		"only named shm":     {loopbackTransport("shm"), false},
		"tcp":                {tcp.New(), false},
	} {
		t.Run(name, func(t *testing.T) {
			var written atomic.Int64
			counted := linktest.Wrap(c.links, func(l transport.Link) transport.Link { return countingLink{l, &written} })
			logger, logs := warnings()
			options := []comm.Option{logger, comm.WithTuning(tuning), comm.WithTransports(counted), comm.WithCompression(true)}
			_, id := newJob(t)
			joined, err := join(t, id, options, options)
			require.NoError(t, err)
			ctx, inProcess := local(t, 2, options...)
			for _, comms := range [][]*comm.Comm{joined, inProcess} {
				const size = 64 << 10
				written.Store(0)
				require.Equal(t, []error{nil, nil}, onAll(ctx, comms, func(int) comm.Call { return comm.Broadcast(make([]byte, size), 0) }))
				assert.Equal(t, c.shared, written.Load() > size/2, "only network links are compressed")
			}
			shapes := logs.FilterFieldKey("job").All()
			require.Len(t, shapes, 2)
			for _, entry := range shapes {
				assert.Contains(t, entry.ContextMap()["job"], map[bool]string{true: "links=shm", false: "links=network"}[c.shared])
			}
		})
	}
}
