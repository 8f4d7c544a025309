//go:build unix

package launch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tutti/tutti/internal/control"
	"github.com/tutti/tutti/internal/net/netaddr"
)

// setUp makes the host ready to start its ranks, and tells the supervisor so.
func (a *agent) setUp(ctx context.Context, s setup) error {
	a.enter(string(s.Dir))
	a.prog.name = string(s.Program)
	if err := a.findProgram(s); err != nil {
		return err
	}
	self := thisMachine()
	ready := hostInfo{Machine: self.Identity, Interfaces: netaddr.OwnInterfaces(), Warnings: a.warnings}
	if len(ready.Interfaces) > 0 && len(ready.Interfaces.Outward()) == len(ready.Interfaces) {
		return errors.New("its loopback interface is down; bring it up, as with ip link set lo up")
	}
	if self.Identity != s.Launcher.Identity {
		ready.Address = self.addressForPeers(ctx, os.Getenv("SSH_CONNECTION"), s.Name, s.Launcher)
	}
	a.conn.send(message{Ready: &ready})
	return nil
}

func (a *agent) warn(format string, args ...any) {
	a.warnings = append(a.warnings, control.RawString(fmt.Sprintf(format, args...)))
}

// enter changes to the launcher's directory, or else to the home directory.
func (a *agent) enter(dir string) {
	if err := os.Chdir(dir); err != nil {
		_ = os.Chdir(os.Getenv("HOME")) // or else it stays where the login has put it
		instead, _ := os.Getwd()
		a.warn("cannot enter the directory %s (%v), so ranks start in %s", dir, errors.Unwrap(err), instead)
		dir = instead
	}
	_ = os.Setenv("PWD", dir)
}

func (a *agent) findProgram(s setup) (err error) {
	if s.Source == onPath {
		if s.Path != "" {
			_ = os.Setenv("PATH", string(s.Path))
		}
		if a.prog.path, err = exec.LookPath(a.prog.name); err != nil {
			return cmp.Or(unusableOnPath(a.prog.name, err), fmt.Errorf("cannot find %s on PATH (%s); install it there, pass a PATH with -x, "+
				"or give the program's path to have it copied", s.Program, os.Getenv("PATH")))
		}
		if s.Digest != nil && !bytes.Equal(fileDigest(a.prog.path), s.Digest) {
			a.warn("ranks run %s, which differs from the launcher's %s; give that path to have it copied", a.prog.path, s.File)
		}
		return nil
	}
	if file := string(s.File); s.Digest != nil {
		_, err := exec.LookPath(file)
		if err == nil && bytes.Equal(fileDigest(file), s.Digest) {
			a.prog.path = file
			return nil
		}
		if _, err := os.Stat(file); err == nil {
			a.warn("%s differs from the launcher's, so ranks run a copy of the launcher's from a temporary directory; "+
				"to run each host's own, give env %[1]s", file)
		}
	}
	if err := a.install(s); err != nil {
		return fmt.Errorf("cannot copy the program to the temporary directory: %w; %s", err, tempDirAdvice)
	}
	return nil
}

func (a *agent) install(s setup) error {
	a.prog.path = filepath.Join(a.dir, "bin", filepath.Base(string(s.File)))
	if err := os.Mkdir(filepath.Dir(a.prog.path), 0o700); err != nil {
		return err
	}
	if s.Source == sameAsAgent {
		return os.Symlink(filepath.Join(a.dir, watchdogName), a.prog.path)
	}
	a.conn.send(message{WantsProgram: true})
	stream, err := a.conn.AcceptStream()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(a.prog.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, stream, s.Size)
	return errors.Join(err, file.Close(), stream.Close())
}
