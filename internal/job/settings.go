package job

import (
	"context"
	"fmt"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/link/mesh"
	"github.com/tutti/tutti/internal/profile"
)

// maxRefusal keeps rank 0's entry in the rank table within the bootstrap service's limit.
const maxRefusal = 1500

// jobSettings are what rank 0 decides for all ranks, since many launchers give only it the user's variables and files.
type jobSettings struct {
	Refusal           control.RawString `json:",omitempty"` // why no rank may start
	TuningBytes       int               `json:",omitempty"`
	Profile, Timeline bool              `json:",omitempty"`
}

// decideSettings is for rank 0, before it joins. A bad file becomes a refusal and not an error, so that every rank hears of it.
func (r *Rank) decideSettings(ctx context.Context, id control.ID, size int) (s jobSettings, err error) {
	o := &r.opts
	if err := o.readFiles(); err != nil {
		return jobSettings{Refusal: control.RawString(err.Error()[:min(len(err.Error()), maxRefusal)])}, nil //nolint:nilerr // See above.
	}
	if o.Tuning != nil {
		s.TuningBytes = len(o.Tuning.Text())
	}
	s.Profile, s.Timeline = o.Profile.Wanted(), o.Profile.Timeline != ""
	if s.Profile && !o.LauncherCollects {
		r.profile.collector, err = profile.Listen(ctx, id, size, o.Profile)
	}
	return s, err
}

// applySettings prepares a generation that has just formed.
func (r *Rank) applySettings(ctx context.Context, g *Generation, m *mesh.Mesh, table rankTable) error {
	s := table[0].Settings
	if table.hasNewRanks() {
		if err := r.shareTuning(ctx, g, s.TuningBytes); err != nil {
			return err
		}
		if err := r.agreeOnDelay(ctx, g, m, table); err != nil {
			return err
		}
	}
	g.configure()
	if s.Profile {
		return r.profile.connect(ctx, g.engine, g.service.id, s.Timeline)
	}
	return nil
}

// shareTuning replaces the rank's tuning table with rank 0's, whose text has that many bytes.
func (r *Rank) shareTuning(ctx context.Context, g *Generation, bytes int) (err error) {
	if bytes == 0 {
		r.opts.Tuning = nil
		return nil
	}
	text := make([]byte, bytes)
	if g.engine.Rank == 0 {
		text = r.opts.Tuning.Text()
	}
	if err := g.distribute(ctx, text); err != nil {
		return err
	}
	if r.opts.Tuning, err = tuning.Parse("rank 0's tuning file", text); err != nil {
		return fmt.Errorf("%w: %w", call.ErrMismatch, err)
	}
	return nil
}
