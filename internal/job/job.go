// Package job assembles a rank: an engine, the mesh that makes its links, and a way to tell all other ranks something.
package job

import (
	"time"

	"go.uber.org/zap"

	"github.com/tutti/tutti/bootstrap"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/profile"
	"github.com/tutti/tutti/transport"
)

// Options are a rank's settings.
type Options struct {
	Transports []transport.Transport // the preferred first
	Log        *zap.Logger
	// Silence is how long a rank or link may be silent before it counts as lost, and Stall how long a call may wait
	// before that is logged. Zero is for ever.
	Silence, Stall time.Duration
	// Spec says where to listen, and Compress that network links are to be compressed.
	Spec      netaddr.Spec
	Compress  bool
	Observers []func(*engine.Event)
	// Only rank 0's tuning and profile count. TuningPath is read unless Tuning is set.
	Tuning           *tuning.Table
	TuningPath       string
	Profile          profile.Output
	LauncherCollects bool // and writes the profile
	// Minority lets the survivors of a failure go on although others, which they cannot reach, may do so too.
	Minority bool
	// Service is the bootstrap service that this rank hosts, if any. Once the rank has joined, it closes with it.
	Service *bootstrap.Service
}

// serve starts a rank's mesh.
func serve(m *mesh.Mesh, e *engine.Engine, key []byte, cards []card, control func(int, transport.Link)) {
	m.Serve(mesh.Job{
		Rank: e.Rank, Size: e.Size, Key: key, Control: control,
		Addresses:  func(rank int) []mesh.Address { return cards[rank].Addresses },
		Compresses: func(rank int) bool { return cards[rank].Compress || cards[e.Rank].Compress },
	}, e)
}
