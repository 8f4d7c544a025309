//go:build unix

package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/tutti/tutti/internal/net/netaddr"
)

// setUp makes the host ready to start its ranks, and tells the supervisor so.
func (a *agent) setUp(ctx context.Context, s setup) (err error) {
	for _, dir := range []string{string(s.Dir), os.Getenv("HOME")} {
		if os.Chdir(dir) == nil {
			_ = os.Setenv("PWD", dir)
			break
		}
	}
	if s.Source == onPath {
		if s.Path != "" {
			_ = os.Setenv("PATH", string(s.Path))
		}
		if a.executable, err = exec.LookPath(string(s.Program)); err != nil {
			return fmt.Errorf("cannot find %s on PATH (%s); install it there, pass a PATH with -x, "+
				"or give the program's path to have it copied", s.Program, os.Getenv("PATH"))
		}
	} else if err := a.install(s); err != nil {
		return fmt.Errorf("cannot copy the program to the temporary directory: %w; %s", err, tempDirAdvice)
	}

	self := thisMachine()
	ready := hostInfo{Machine: self.Identity, Interfaces: netaddr.OwnInterfaces()}
	if len(ready.Interfaces) > 0 && len(ready.Interfaces.Outward()) == len(ready.Interfaces) {
		return errors.New("its loopback interface is down; bring it up, as with ip link set lo up")
	}
	if self.Identity != s.Launcher.Identity {
		ready.Address = self.addressForPeers(ctx, os.Getenv("SSH_CONNECTION"), s.Name, s.Launcher)
	}
	a.conn.send(message{Ready: &ready})
	return nil
}

func (a *agent) install(s setup) error {
	a.executable = filepath.Join(a.dir, "bin", string(s.Program))
	if err := os.Mkdir(filepath.Dir(a.executable), 0o700); err != nil {
		return err
	}
	if s.Source == sameAsAgent {
		return os.Symlink(filepath.Join(a.dir, watchdogName), a.executable)
	}
	stream, err := a.conn.AcceptStream()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(a.executable, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, stream, s.Size)
	return errors.Join(err, file.Close(), stream.Close())
}
