package launch

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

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

// An upload is what every remote host is sent.
type upload struct {
	agent, program sharedFile // program has no file unless it is copied
	setup          setup
}

// A sharedFile is a file that many goroutines read at once.
type sharedFile struct {
	file *os.File
	info os.FileInfo
}

func openSharedFile(path string) (f sharedFile, err error) {
	if f.file, err = os.Open(path); err != nil {
		return f, fmt.Errorf("cannot copy a program to the hosts: %w; make it readable", err)
	}
	if f.info, err = f.file.Stat(); err != nil {
		closeFiles(f.file)
	}
	return f, err
}

func (f sharedFile) reader() io.Reader { return io.NewSectionReader(f.file, 0, f.info.Size()) }

func openUpload(prog program, env environment, self machine) (*upload, error) {
	own, err := ownExecutable()
	if err != nil {
		return nil, err
	}
	dir, _ := os.Getwd()
	u := &upload{setup: setup{
		Program: control.RawString(filepath.Base(prog.path)), Path: control.RawString(env.get("PATH")), Dir: control.RawString(dir), Launcher: self,
	}}
	if u.agent, err = openSharedFile(own); err != nil {
		return nil, err
	}
	switch info, err := os.Stat(prog.path); {
	case err == nil && os.SameFile(info, u.agent.info):
		u.setup.Source = sameAsAgent
	case prog.onPath:
		u.setup.Source = onPath
	default:
		if u.program, err = openSharedFile(prog.path); err != nil {
			u.close()
			return nil, err
		}
		u.setup.Source, u.setup.Size = copied, u.program.info.Size()
	}
	return u, nil
}

func (u *upload) close() { closeFiles(u.agent.file, u.program.file) }
