package discover

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/engine/call"
)

// An idFile is a store on a shared disk, with the announcement on one line and the job's name on another.
// A file that an earlier job has left names no running service, so ranks read it again until rank 0 has replaced it.
type idFile struct {
	path, job string
	posted    string
}

func (f *idFile) jobLine() string { return "job " + strconv.Quote(f.job) + "\n" }

func (f *idFile) post(_ context.Context, announcement string) error {
	if old, err := f.content(); err == nil && old != "" && !strings.HasPrefix(old, "tutti-") {
		return call.Invalid("%s=%s holds something other than an ID, which would be lost; give another path", jobenv.IDFile, f.path)
	}
	text := announcement + "\n" + f.jobLine()
	if err := f.replace(text); err != nil {
		return call.Invalid("rank 0 cannot write %s=%s: %v; give a file in a directory that all hosts share", jobenv.IDFile, f.path, err)
	}
	f.posted = text
	return nil
}

// replace writes the file atomically, and makes it readable by this user only.
func (f *idFile) replace(text string) error {
	if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	draft, err := os.CreateTemp(filepath.Dir(f.path), ".tutti-id-")
	if err != nil {
		return err
	}
	_, err = draft.WriteString(text)
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), f.path)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
	}
	return err
}

func (f *idFile) content() (string, error) {
	if info, err := os.Stat(f.path); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file") // opening a pipe would hang
	}
	file, err := os.Open(f.path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, 2*maxAnnouncement))
	return string(text), err
}

func (f *idFile) read(context.Context) (string, error) {
	text, err := f.content()
	if errors.Is(err, fs.ErrNotExist) {
		// NFS remembers for a minute that a name is missing, unless its directory is opened.
		if dir, err := os.Open(filepath.Dir(f.path)); err == nil {
			_ = dir.Close()
		}
	}
	announcement, jobLine, _ := strings.Cut(text, "\n")
	switch {
	case err != nil:
		return "", unavailable("%v", err)
	case jobLine != f.jobLine():
		return "", unavailable("the file is not this job's")
	}
	return announcement, nil
}

func (f *idFile) cleanUp() {
	if f.posted == "" {
		return
	}
	if text, _ := f.content(); text == f.posted {
		_ = os.Remove(f.path) // a stale file is harmless
	}
}

func (f *idFile) describe() (awaited, advice string) {
	return "rank 0 to announce itself in " + f.path, fmt.Sprintf(
		"check that all hosts share that file, that each running job has its own, and that rank 0's host is within reach; %s chooses its interface", jobenv.Listen)
}
