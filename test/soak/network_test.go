//go:build linux

package soak

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
)

// A blockage is how a partition keeps packets from the other host.
type blockage string

const (
	drop    blockage = "drop"
	dropOut blockage = "drop from host 0"
	dropIn  blockage = "drop to host 0"
	reject  blockage = "reject" // with resets, as if every process had exited
	noRoute blockage = "no route"
)

var blockages = []blockage{drop, dropOut, dropIn, reject, noRoute}

var hostAddrs = [2]string{"10.0.0.1", "10.0.0.2"}

// A host is a thread that starts one job's ranks. It may be given a network namespace, which ends with it.
// No other thread must start a rank: it might become a host later, and its end would then kill that rank.
type host chan func()

func newHost() (h host) {
	h = make(host)
	go func() {
		runtime.LockOSThread() // for good, so that no other goroutine gets the namespace
		for f := range h {
			f()
		}
	}()
	return h
}

// do runs f on the host, so that the sockets and processes that it makes are there.
func (h host) do(f func() error) error {
	result := make(chan error)
	h <- func() { result <- f() }
	return <-result
}

func (h host) ip(commands ...string) error { return h.batch("ip", commands...) }

// batch runs a program of iproute2.
func (h host) batch(name string, commands ...string) error {
	program, err := exec.LookPath(name)
	if err != nil {
		program = "/sbin/" + name
	}
	cmd := exec.Command(program, "-batch", "-")
	cmd.Stdin = strings.NewReader(strings.Join(commands, "\n"))
	return h.do(func() error {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s %q: %w: %s", name, commands, err, out)
		}
		return nil
	})
}

// A network is two hosts. Until they are separated, both have this process's addresses.
type network [2]host

func newNetwork() network { return network{newHost(), newHost()} }

// separate gives each host a namespace, and joins them with a veth pair.
func (n network) separate() (err error) {
	var thread int
	for i := 0; i < len(n) && err == nil; i++ {
		err = n[i].do(func() error {
			thread = syscall.Gettid()
			return syscall.Unshare(syscall.CLONE_NEWNET)
		})
	}
	if err == nil {
		err = n[0].ip(fmt.Sprint("link add eth0 address ", hardware(0), " type veth peer name eth0 address ", hardware(1), " netns ", thread))
	}
	for i := 0; i < len(n) && err == nil; i++ {
		err = n[i].ip("link set lo up", "address add "+hostAddrs[i]+"/24 dev eth0", "link set eth0 up", sendTo(1-i, hardware(1-i)))
	}
	return err
}

func (n network) throttle() (err error) {
	for _, h := range n {
		err = errors.Join(err, h.batch("tc", "qdisc add dev eth0 root tbf rate 150mbit burst 64kb latency 10ms"))
	}
	return err
}

func hardware(host int) string { return fmt.Sprint("02:00:00:00:00:1", host) }

func sendTo(host int, hardware string) string {
	return fmt.Sprint("neighbour replace ", hostAddrs[host], " lladdr ", hardware, " dev eth0")
}

func (n network) close() {
	for _, h := range n {
		close(h)
	}
}

// set raises a blockage, or takes it away.
func (n network) set(b blockage, raised bool) (err error) {
	for i, h := range n {
		verb, destination := "delete", hardware(1-i)
		if raised {
			verb, destination = "add", hardware(9) // which nobody has
		}
		switch {
		case b == reject: // the host answers for the other, and has none of its sockets
			err = errors.Join(err, h.ip(fmt.Sprint("address ", verb, " ", hostAddrs[1-i], "/32 dev lo")))
		case b == noRoute:
			err = errors.Join(err, h.ip(fmt.Sprint("route ", verb, " unreachable ", hostAddrs[1-i])))
		case b == drop, b == dropOut && i == 0, b == dropIn && i == 1:
			err = errors.Join(err, h.ip(sendTo(1-i, destination)))
		}
	}
	return err
}

// noNetworks says why this process cannot make networks, if it cannot.
var noNetworks = sync.OnceValue(func() error {
	n := newNetwork()
	defer n.close()
	return n.separate()
})

// rerunAsRoot runs the tests in a user namespace, where anybody may make networks. It returns if that is not allowed.
func rerunAsRoot() {
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Pdeathsig: syscall.SIGKILL,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if cmd.Start() == nil {
		_ = cmd.Wait() // the state says it
		os.Exit(cmd.ProcessState.ExitCode())
	}
}
