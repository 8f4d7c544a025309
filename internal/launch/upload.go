package launch

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/tutti/tutti/internal/control"
)

// An upload is what every remote host is sent.
type upload struct {
	agent, program sharedFile // program has no file unless it may be copied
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
	dir, err := os.Getwd()
	if err != nil { // it has been removed, and the hosts will name it
		dir = os.Getenv("PWD")
	}
	file, _ := filepath.Abs(prog.path) // its links are not followed, since a virtual environment's python is one
	u := &upload{setup: setup{
		Program: control.RawString(prog.name), File: control.RawString(file), Path: control.RawString(env.get("PATH")), Dir: control.RawString(dir), Launcher: self,
	}}
	if u.agent, err = openSharedFile(own); err != nil {
		return nil, err
	}
	switch info, err := os.Stat(prog.path); {
	case err == nil && os.SameFile(info, u.agent.info):
		u.setup.Source = sameAsAgent
		return u, nil
	case prog.onPath:
		u.setup.Source = onPath
	default:
		if u.program, err = openSharedFile(prog.path); err != nil {
			u.close()
			return nil, err
		}
		u.setup.Source, u.setup.Size = copied, u.program.info.Size()
	}
	if !prog.built {
		u.setup.Digest = fileDigest(prog.path)
	}
	return u, nil
}

func (u *upload) close() { closeFiles(u.agent.file, u.program.file) }

// fileDigest returns nil for what is not a readable file.
func fileDigest(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer closeFiles(file)
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return nil
	}
	return hash.Sum(nil)
}
