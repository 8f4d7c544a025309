package launch

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/tutti/tutti/internal/control"
)

// An upload is what every remote host is sent.
type upload struct {
	agent, program *sharedFile // program is nil unless it is copied
	setup          setup
}

// A sharedFile is a file that many goroutines read at once.
type sharedFile struct {
	file *os.File
	info os.FileInfo
}

func openSharedFile(path string) (*sharedFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot copy a program to the hosts: %w; make it readable", err)
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &sharedFile{file, info}, nil
}

func (f *sharedFile) reader() io.Reader { return io.NewSectionReader(f.file, 0, f.info.Size()) }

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

func (u *upload) close() {
	_ = u.agent.file.Close()
	if u.program != nil {
		_ = u.program.file.Close()
	}
}
