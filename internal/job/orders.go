package job

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/profile"
)

// maxRefusal keeps a card within the bootstrap service's limit.
const maxRefusal = 1500

// orders are what rank 0 decides for all, since many launchers give only it the user's variables and files.
type orders struct {
	Refusal           string // why no rank may start
	TuningBytes       int
	Profile, Timeline bool
}

// readFiles reads the tuning file and checks the profile's, for rank 0.
func (o *Options) readFiles() (err error) {
	if o.Tuning == nil && o.TuningPath != "" {
		if o.Tuning, err = tuning.Read(o.TuningPath); err != nil {
			return err
		}
	}
	if !o.LauncherCollects {
		o.Profile, err = o.Profile.Settle()
	}
	return err
}

// giveOrders is for rank 0, before it joins. A bad file is not yet an error, since every rank is to hear of it.
func (m *member) giveOrders(ctx context.Context, id control.ID, size int) (given orders, err error) {
	o := &m.opts
	if err := o.readFiles(); err != nil {
		return orders{Refusal: err.Error()[:min(len(err.Error()), maxRefusal)]}, nil //nolint:nilerr // See above.
	}
	if o.Tuning != nil {
		given.TuningBytes = len(o.Tuning.Text())
	}
	given.Profile, given.Timeline = o.Profile.Wanted(), o.Profile.Timeline != ""
	if given.Profile && !o.LauncherCollects {
		m.profiling.collector, err = profile.Listen(ctx, id, size, o.Profile)
	}
	return given, err
}

// obey readies the engine of a job that has just formed.
func (m *member) obey(ctx context.Context, e *engine.Engine, id control.ID, given orders) error {
	if given.TuningBytes == 0 {
		m.opts.Tuning = nil
	} else if err := m.opts.shareTuning(ctx, e.World(), given.TuningBytes); err != nil {
		return err
	}
	m.opts.equip(e)
	if given.Profile {
		return m.profiling.connect(ctx, e, id, given.Timeline)
	}
	return nil
}

// shareTuning passes rank 0's table down a tree. A broadcast would shift the numbers that errors give the program's collectives.
func (o *Options) shareTuning(ctx context.Context, world *engine.Team, bytes int) error {
	text, calls := make([]byte, bytes), []engine.Call(nil)
	if world.Rank == 0 {
		text = o.Tuning.Text()
	} else if fault := world.Do(ctx, []engine.Call{{Kind: engine.Recv, Peer: (world.Rank - 1) / 2, Elem: element.Byte, Dst: text}}, nil); fault != nil {
		return fault.Err
	}
	for child := 2*world.Rank + 1; child < min(2*world.Rank+3, world.Size); child++ {
		calls = append(calls, engine.Call{Kind: engine.Send, Peer: child, Elem: element.Byte, Src: text})
	}
	if fault := world.Do(ctx, calls, nil); fault != nil {
		return fault.Err
	}
	var err error
	if o.Tuning, err = tuning.Parse("rank 0's tuning file", text); err != nil {
		return fmt.Errorf("%w: %w", engine.ErrMismatch, err)
	}
	return nil
}

// equip gives an engine its tuning and observers, before the program has it.
func (o *Options) equip(e *engine.Engine) {
	if world := e.World(); o.Tuning != nil {
		world.SetTuning(o.Tuning)
		if e.Rank == 0 && o.TuningPath != "" && !slices.Contains(o.Tuning.Shapes(), world.Shape()) {
			e.Log.Warn("the tuning file is for another shape of job, so the defaults apply; run 'tutti tune' for this one",
				zap.String("file", o.TuningPath), zap.Stringer("job", world.Shape()), zap.Stringers("tuned", o.Tuning.Shapes()))
		}
	}
	for _, observer := range o.Observers {
		e.Observe(observer)
	}
}

// forRecovery returns the options of the job that follows a failure. The profile has ended with that.
func (o Options) forRecovery() Options {
	o.Service, o.TuningPath, o.Profile = nil, "", profile.Output{}
	return o
}
