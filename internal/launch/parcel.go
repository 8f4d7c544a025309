package launch

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// A parcel is what every remote host is sent.
type parcel struct {
	agent, program *payload // program is nil unless it is copied
	setup          setup
}

// A payload is a file that many goroutines read at once.
type payload struct {
	file *os.File
	info os.FileInfo
}

func openPayload(path string) (*payload, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot copy a program to the hosts: %w; make it readable", err)
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &payload{file, info}, nil
}

func (p *payload) reader() io.Reader { return io.NewSectionReader(p.file, 0, p.info.Size()) }

func openParcel(prog program, env environment, self machine) (*parcel, error) {
	own, err := ownExecutable()
	if err != nil {
		return nil, err
	}
	dir, _ := os.Getwd()
	p := &parcel{setup: setup{Program: filepath.Base(prog.path), Path: env.get("PATH"), Dir: dir, Launcher: self}}
	if p.agent, err = openPayload(own); err != nil {
		return nil, err
	}
	switch info, err := os.Stat(prog.path); {
	case err == nil && os.SameFile(info, p.agent.info):
		p.setup.Source = sameAsAgent
	case prog.onPath:
		p.setup.Source = onPath
	default:
		if p.program, err = openPayload(prog.path); err != nil {
			p.close()
			return nil, err
		}
		p.setup.Source, p.setup.Size = copied, p.program.info.Size()
	}
	return p, nil
}

func (p *parcel) close() {
	_ = p.agent.file.Close()
	if p.program != nil {
		_ = p.program.file.Close()
	}
}
