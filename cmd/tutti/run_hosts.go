package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/launch"
	"github.com/tutti/tutti/internal/launch/hostlist"
	"github.com/tutti/tutti/internal/net/netaddr"
)

const sshVariable = "TUTTI_SSH"

// hostFlags say where the ranks of run and bench go, and what they need there.
type hostFlags struct {
	own, all              *pflag.FlagSet
	files, lists, exports []string
	mapBy, ssh, listen    string
	oversubscribe, tls    bool
}

func (f *hostFlags) register(flags *pflag.FlagSet) {
	f.own, f.all = pflag.NewFlagSet("hosts", pflag.ContinueOnError), flags
	f.own.SortFlags = false
	f.own.StringArrayVarP(&f.lists, "host", "H", nil, "run on a `list` of hosts such as a:4,b:4 or n[1-8]:4; a bare name is one slot")
	f.own.StringArrayVar(&f.files, "hostfile", nil, "run on the hosts in a `file`, with lines such as a:4 or a slots=4")
	f.own.StringVar(&f.mapBy, "map-by", "slot", "slot fills each host before the next; host deals the ranks to the hosts in turn")
	f.own.BoolVar(&f.oversubscribe, "oversubscribe", false, "allow more ranks than the hosts have slots")
	f.own.StringVar(&f.ssh, "ssh", "", "the `command` that logs in to a host (default $"+sshVariable+", or ssh)")
	f.own.StringArrayVarP(&f.exports, "export", "x", nil, "pass a variable to every rank, as `NAME` or NAME=VALUE; it may be repeated")
	f.own.StringVar(&f.listen, "listen", "", "where ranks take links: an interface, network or address, with any :PORT or :FIRST-LAST (default $"+jobenv.Listen+")")
	f.own.BoolVar(&f.tls, "tls", false, "encrypt the job's TCP connections")
	flags.AddFlagSet(f.own)
}

func (f *hostFlags) given() bool { return len(f.files)+len(f.lists) > 0 }

// changed returns the name of one of these flags that was given, if any.
func (f *hostFlags) changed() (name string) {
	f.own.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			name = flag.Name
		}
	})
	return name
}

// place gives the job its hosts and settings, and a rank for each slot unless --ranks was given.
func (f *hostFlags) place(job *launch.Job) error {
	job.Env, job.TLS = f.exports, f.tls
	if f.all.Changed("listen") {
		if _, err := netaddr.Parse(f.listen, ""); err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		job.Env = append(job.Env, jobenv.Listen+"="+f.listen)
	}
	policy := hostlist.Policy{Oversubscribe: f.oversubscribe, RoundRobin: f.mapBy == "host" || f.mapBy == "node"}
	if !policy.RoundRobin && f.mapBy != "slot" {
		return fmt.Errorf("cannot map by %q; give --map-by slot or --map-by host", f.mapBy)
	}
	hosts, err := f.read()
	if err != nil {
		return err
	}
	if !f.all.Changed("ranks") {
		job.Ranks = hostlist.Slots(hosts)
	}
	if err := launch.CheckRanks(job.Ranks); err != nil || len(hosts) == 0 {
		return err
	}
	job.SSH = cmp.Or(f.ssh, os.Getenv(sshVariable))
	job.Hosts, err = hostlist.Place(hosts, job.Ranks, policy)
	return err
}

func (f *hostFlags) read() ([]hostlist.Host, error) {
	switch {
	case !f.given():
		return nil, nil
	case len(f.files) == 0:
		hosts, err := hostlist.Parse(f.lists...)
		if err != nil {
			return nil, fmt.Errorf("--host: %w", err)
		}
		return hosts, nil
	case len(f.files)+len(f.lists) > 1:
		return nil, errors.New("the hosts are given twice; give either --host or one --hostfile")
	}
	return hostlist.ReadFile(f.files[0])
}

func printPlacement(out io.Writer, job launch.Job) error {
	names := slices.Repeat([]string{"localhost"}, job.Ranks)
	for _, share := range job.Hosts {
		for _, rank := range share.Ranks {
			names[rank] = share.Name
		}
	}
	buffered := bufio.NewWriter(out)
	for rank, name := range names {
		fmt.Fprintln(buffered, "rank", rank, name)
	}
	return buffered.Flush()
}
