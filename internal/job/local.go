package job

import (
	"context"
	"crypto/rand"
	"net/netip"
	"runtime"
	"sync"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/net/netaddr"
	"github.com/tutti/tutti/internal/profile"
	"github.com/tutti/tutti/transport"
)

// Local returns the ranks of a job that lives in this process, and so needs no bootstrap service.
func Local(ctx context.Context, size int, opts Options) ([]*engine.Engine, error) {
	opts.LauncherCollects = false
	if err := opts.readFiles(); err != nil {
		return nil, engine.Invalid("%v", err)
	}
	key := []byte(rand.Text())
	cfg := transport.Config{Host: netip.AddrFrom4([4]byte{127, 0, 0, 1}), Size: size, Key: transportKey(key)}
	meshes, cards := make([]*mesh.Mesh, size), make([]card, size)
	for rank := range meshes {
		cfg.Rank = rank
		m, err := mesh.Listen(ctx, opts.Transports, cfg, netaddr.Ports{}, opts.Log.With(zap.Int("rank", rank)))
		if err != nil {
			for _, m := range meshes[:rank] {
				m.Close()
			}
			return nil, err
		}
		meshes[rank], cards[rank] = m, card{Addresses: m.Addresses(), Compress: opts.Compress}
	}
	places := placesOf(cards)
	engines := make([]*engine.Engine, size)
	reunion, telling := newReunion(size, opts.forRecovery()), new(sync.RWMutex)
	crowded := size > min(runtime.GOMAXPROCS(0), runtime.NumCPU())
	var collector *profile.Collector
	if opts.Profile.Wanted() {
		collector = profile.Collect(size, opts.Profile)
	}
	for rank, m := range meshes {
		part := &profiling{collector: collector, shared: true}
		engines[rank] = engine.New(engine.Config{
			Rank: rank, Size: size, Places: places, OneProcess: true, Log: opts.Log.With(zap.Int("rank", rank)),
			Silence: opts.Silence, Stall: opts.Stall, AfterClose: part.finish,
			Crowded: crowded, AnyCrowded: crowded,
			Network: &siblings{Mesh: m, rank: rank, engines: engines, reunion: reunion, telling: telling},
		})
		serve(m, engines[rank], key, cards, nil)
		opts.equip(engines[rank])
		if collector != nil {
			part.begin(engines[rank], profile.Report(engines[rank], collector.Connect(), opts.Profile.Timeline != ""))
			if rank == size-1 {
				_ = part.open(context.Background()) // only a context can fail it
			}
		}
	}
	return engines, nil
}

// siblings tells the other ranks things by calling them.
type siblings struct {
	*mesh.Mesh
	rank    int
	engines []*engine.Engine
	reunion *reunion
	telling *sync.RWMutex // keeps word that a rank has left from overtaking the failure that made it leave
}

func (s *siblings) Abort(n engine.Notice) {
	s.telling.Lock()
	defer s.telling.Unlock()
	s.tell(func(e *engine.Engine) { e.Failed(n) })
}

func (s *siblings) Publish(news engine.News) {
	s.telling.Lock()
	defer s.telling.Unlock()
	s.tell(func(e *engine.Engine) { e.Hear(news) })
}

func (s *siblings) Tell(rank int, news engine.News) {
	go s.engines[rank].Hear(news) // a busy rank must not hold up questions to others; one that has left still answers
}

func (s *siblings) Leave(context.Context, engine.News) {
	s.Close()
	s.telling.RLock()
	s.tell(func(e *engine.Engine) { e.Left(s.rank) })
	s.telling.RUnlock()
	s.reunion.decide(s.rank, undecided, gone)
}

func (*siblings) canRecover() error { return nil }

func (s *siblings) reserve() (shrinker, bool) {
	return func(ctx context.Context, _ []int) (*engine.Engine, []int, error) {
			return s.reunion.attend(ctx, s.rank)
		},
		s.reunion.decide(s.rank, undecided, coming)
}

func (s *siblings) tell(news func(*engine.Engine)) {
	for rank, e := range s.engines {
		if rank != s.rank {
			news(e)
		}
	}
}
