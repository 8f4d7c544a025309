package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tutti/tutti/internal/hostlist"
	"github.com/tutti/tutti/internal/launch"
)

const sshVariable = "TUTTI_SSH"

// hostFlags say where the ranks of run and bench go.
type hostFlags struct {
	own, all      *pflag.FlagSet
	files, lists  []string
	mapBy, ssh    string
	oversubscribe bool
}

func (f *hostFlags) register(flags *pflag.FlagSet) {
	f.own, f.all = pflag.NewFlagSet("hosts", pflag.ContinueOnError), flags
	f.own.SortFlags = false
	f.own.StringArrayVarP(&f.lists, "host", "H", nil, "run on a `list` of hosts such as a:4,b:4 or n[1-8]:4; a bare name is one slot")
	f.own.StringArrayVar(&f.files, "hostfile", nil, "run on the hosts in a `file`, with lines such as a:4 or a slots=4")
	f.own.StringVar(&f.mapBy, "map-by", "slot", "slot fills each host before the next; host deals the ranks to the hosts in turn")
	f.own.BoolVar(&f.oversubscribe, "oversubscribe", false, "allow more ranks than the hosts have slots")
	f.own.StringVar(&f.ssh, "ssh", "", "the `command` that logs in to a host (default $"+sshVariable+", or ssh)")
	flags.AddFlagSet(f.own)
}

func (f *hostFlags) given() bool { return len(f.files)+len(f.lists) > 0 }

// place gives the job its hosts, and a rank for each slot unless --ranks was given.
func (f *hostFlags) place(job *launch.Job) error {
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
		hosts, err := hostlist.Parse(strings.Join(f.lists, ","))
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
