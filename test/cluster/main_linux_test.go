package cluster

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
)

var (
	installed = flag.String("installed", "", "run the tests, with the MPIs that install.sh put in this directory")
	built     = flag.String("built", "", "for the test itself: where it has built its programs")
)

// The disk that all hosts share, and the programs on it.
const (
	sharedDisk = "/srv"
	programs   = sharedDisk + "/bin"
	probe      = programs + "/probe"
)

const namespaces = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC

func TestMain(m *testing.M) {
	flag.Parse()
	var err error
	switch {
	case *installed == "":
		fmt.Println("the cluster tests are run by make test-cluster")
		return
	case *built == "":
		err = rerunInNamespaces()
	default:
		if err = setUpNamespaces(); err == nil {
			m.Run()
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// rerunInNamespaces makes the tests the first process of a PID namespace, so that whatever they start ends with them.
func rerunInNamespaces() error {
	if os.Geteuid() != 0 {
		return errors.New("the cluster tests make namespaces, so they need root")
	}
	dir, err := os.MkdirTemp("", "tutti-cluster")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // if the tests started, they have removed it
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", dir, "../../cmd/tutti", "./testdata/probe").CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}

	runtime.LockOSThread() // Pdeathsig follows the thread
	cmd := exec.Command("/proc/self/exe", append([]string{"-built", dir}, os.Args[1:]...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: namespaces, Pdeathsig: syscall.SIGKILL}
	return cmd.Run()
}

func setUpNamespaces() error {
	if os.Getpid() != 1 {
		return errors.New("-built is not for use by hand")
	}
	syscall.Umask(0o022)
	if err := errors.Join(os.Setenv("PATH", searchPath), syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, "")); err != nil {
		return err
	}
	if err := errors.Join(syscall.Mount("proc", "/proc", "proc", 0, ""), syscall.Mount("tmpfs", sharedDisk, "tmpfs", 0, "mode=755")); err != nil {
		return fmt.Errorf("mounting /proc and %s: %w", sharedDisk, err)
	}
	if err := os.CopyFS(programs, os.DirFS(*built)); err != nil {
		return err
	}
	return os.RemoveAll(*built)
}

// toolDirs returns the directories of the launchers that do not come from Debian.
func toolDirs() []string {
	dirs := []string{*installed}
	if *torchrun != "" {
		dirs = append(dirs, filepath.Dir(filepath.Dir(*torchrun)))
	}
	return dirs
}
