package launch

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/profile"
)

// maxTuningText keeps a variable within what Linux allows.
const maxTuningText = 120 << 10

// withFiles checks the job's tuning file, profile and timeline, and adds them to env. They are on this host wherever rank 0 is.
func (j Job) withFiles(env environment) (_ environment, err error) {
	env = env.with(jobenv.TuningText, "").with(jobenv.LauncherCollects, "") // clears those of an outer job
	if path := cmp.Or(j.Tuning, env.get(jobenv.Tuning)); path != "" {
		table, err := tuning.Read(path)
		if err != nil {
			return nil, err
		}
		env = env.with(jobenv.Tuning, path)
		if len(table.Text()) <= maxTuningText {
			env = env.with(jobenv.TuningText, string(table.Text()))
		}
	}
	j.Output = profile.Output{Profile: cmp.Or(j.Output.Profile, env.get(jobenv.Profile)), Timeline: cmp.Or(j.Output.Timeline, env.get(jobenv.Timeline))}
	if j.Output, err = j.Output.Settle(); err != nil || !j.Output.Wanted() {
		return env, err
	}
	return env.with(jobenv.Profile, j.Output.Profile).with(jobenv.Timeline, j.Output.Timeline).with(jobenv.LauncherCollects, "1"), nil
}

// collectProfile gathers the job's profile, if it has one, and returns a function that writes it once the ranks are gone.
func (p jobSpec) collectProfile(ctx context.Context, id control.ID) (finish func() error, err error) {
	files := profile.Output{Profile: p.Env.get(jobenv.Profile), Timeline: p.Env.get(jobenv.Timeline)}
	if !files.Wanted() {
		return func() error { return nil }, nil
	}
	collector, err := profile.Listen(ctx, id, p.Ranks, files)
	if err != nil {
		return nil, err
	}
	return func() error {
		err := collector.Close()
		if collector.Empty() {
			fmt.Fprintf(os.Stderr, "tutti: %s is not written, since no rank got through comm.Init\n", cmp.Or(files.Profile, files.Timeline))
		}
		return err
	}, nil
}
