package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
)

// An mpi is an implementation of MPI.
type mpi struct {
	name         string
	debianSuffix string         // of mpicc and mpiexec, which lets two implementations share a directory
	banner       *regexp.Regexp // finds the version in what mpiexec --version prints
	skipReason   func(setup, operation) string
	// settings returns mpiexec's flags and environment, which choose the transport and keep the job's traffic on loopback.
	// Both implementations still listen on every interface while a job runs.
	settings func(transport) command
}

var openMPI = mpi{
	name:         "Open MPI",
	debianSuffix: ".openmpi",
	banner:       regexp.MustCompile(`\((?:Open MPI|OpenRTE)\) (\S+)`),
	skipReason:   neverSkipped,
	settings: func(t transport) command {
		// Version 5 renamed vader to sm, and takes either name.
		carrier := map[transport]string{shm: "vader", tcp: "tcp"}[t]
		return command{
			args: []string{"--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl", "self," + carrier},
			env:  []string{"OMPI_MCA_btl_tcp_if_include=" + loopback(), "OMPI_MCA_oob_tcp_if_include=" + loopback()},
		}
	},
}

var mpich = mpi{
	name:         "MPICH",
	debianSuffix: ".mpich",
	banner:       regexp.MustCompile(`HYDRA build details:\s+Version:\s+(\S+)`),
	skipReason: func(s setup, _ operation) string {
		if s.Ranks > runtime.NumCPU() {
			return "its ranks spin, so with more ranks than cores each call waits for the scheduler"
		}
		return ""
	},
	settings: func(t transport) command {
		// A build of MPICH reaches the network through either UCX or libfabric.
		env := []string{"FI_PROVIDER=tcp", "FI_TCP_IFACE=" + loopback()}
		if t == tcp {
			env = append(env, "MPIR_CVAR_NOLOCAL=1", "UCX_TLS=self,tcp", "UCX_NET_DEVICES="+loopback())
		} else {
			env = append(env, "UCX_TLS=self,sm")
		}
		return command{[]string{"-launcher", "fork", "-hosts", "localhost", "-iface", loopback(), "-bind-to", "core"}, env}
	},
}

func loopback() string {
	if runtime.GOOS == "linux" {
		return "lo"
	}
	return "lo0"
}

type mpiInstallation struct{ mpicc, mpiexec, version string }

// find returns the first installation in dirs. It asks each mpiexec whose it is, since the plain name may be anyone's.
func (m mpi) find(ctx context.Context, dirs []string) (mpiInstallation, error) {
	for _, dir := range dirs {
		for _, suffix := range []string{m.debianSuffix, ""} {
			mpicc, err := exec.LookPath(filepath.Join(dir, "mpicc"+suffix))
			if err != nil {
				continue
			}
			mpiexec := filepath.Join(dir, "mpiexec"+suffix)
			banner, err := newCommand(mpiexec, "--version").output(ctx)
			if match := m.banner.FindStringSubmatch(banner); err == nil && match != nil {
				return mpiInstallation{mpicc, mpiexec, match[1]}, nil
			}
		}
	}
	return mpiInstallation{}, errNotFound
}

func (m mpi) build(ctx context.Context, prefixes []string, work string) (library, error) {
	var dirs []string
	for _, prefix := range prefixes {
		dirs = append(dirs, filepath.Join(prefix, "bin"))
	}
	found, err := m.find(ctx, append(dirs, filepath.SplitList(os.Getenv("PATH"))...))
	if err != nil {
		return library{}, err
	}
	timer := filepath.Join(work, "timer"+m.debianSuffix)
	// conda-forge's wrappers count on a compiler that is not installed with them, and on its knowing where their libraries are.
	compile := newCommand(found.mpicc, "-O2", "-o", timer, timers+"mpi.c", "-Wl,-rpath,"+filepath.Join(found.mpicc, "..", "..", "lib"))
	compile.env = []string{"OMPI_CC=cc", "MPICH_CC=cc"}
	if _, err := compile.output(ctx); err != nil {
		return library{}, err
	}
	commands := func(s setup, scratch string) []command {
		c := m.settings(s.Transport)
		c.args = slices.Concat([]string{found.mpiexec}, c.args, []string{"-n", strconv.Itoa(s.Ranks), timer}, s.timerArgs(scratch))
		return []command{c}
	}
	return library{m.name, found.version, m.skipReason, commands}, nil
}
