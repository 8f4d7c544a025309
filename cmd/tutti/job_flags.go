package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/job/builtin"
	"github.com/tutti/tutti/internal/job/discover"
	"github.com/tutti/tutti/internal/launch"
	"github.com/tutti/tutti/internal/launch/hostlist"
	"github.com/tutti/tutti/internal/net/netaddr"
)

const sshVariable = "TUTTI_SSH"

// jobFlags are those that run, bench and tune share: where the ranks go, and what they need there.
// Each command defines --ranks itself, in its own words.
type jobFlags struct {
	launch.Job // what the flags set directly

	all, placing                 *pflag.FlagSet // the command's flags, and those of registerHosts
	files, lists                 []string
	mapBy, listen                string
	oversubscribe, compress, tls bool
}

// registerHosts defines the flags that apply only to a job that this command starts.
func (f *jobFlags) registerHosts(all *pflag.FlagSet) {
	flags := pflag.NewFlagSet("hosts", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringArrayVarP(&f.lists, "host", "H", nil, "run on a `list` of hosts such as a:4,b:4 or n[1-8]:4; a bare name is one slot")
	flags.StringArrayVar(&f.files, "hostfile", nil, "run on the hosts in a `file`, with lines such as a:4 or a slots=4")
	flags.StringVar(&f.mapBy, "map-by", "slot", "slot fills each host before the next; host deals the ranks to the hosts in turn")
	flags.BoolVar(&f.oversubscribe, "oversubscribe", false, "allow more ranks than the hosts have slots")
	flags.StringVar(&f.SSH, "ssh", "", "the `command` that logs in to a host (default $"+sshVariable+", or ssh)")
	flags.StringArrayVarP(&f.Env, "export", "x", nil, "pass a variable to every rank, as `NAME` or NAME=VALUE; it may be repeated")
	flags.StringVar(&f.listen, "listen", "", "where ranks take links: an interface, network or address, with any :PORT or :FIRST-LAST (default $"+jobenv.Listen+")")
	flags.BoolVar(&f.tls, "tls", false, "encrypt TCP within a host too; --tls=false encrypts nothing (default $"+jobenv.TLS+", or between hosts)")
	all.AddFlagSet(flags)
	f.all, f.placing = all, flags
}

func (f *jobFlags) registerLinks(flags *pflag.FlagSet) {
	flags.StringVar(&f.Transport, "transport", "", "how ranks talk: "+builtin.TransportChoices+" (default $"+jobenv.Transport+", or auto)")
	flags.BoolVar(&f.compress, "compress", false, "compress what ranks send over the network (default $"+jobenv.Compress+")")
}

func (f *jobFlags) hasHosts() bool  { return len(f.files)+len(f.lists) > 0 }
func (f *jobFlags) startsJob() bool { return f.all.Changed("ranks") || f.hasHosts() }

// place returns the job with its hosts and settings, and a rank for each slot unless --ranks was given.
func (f *jobFlags) place() (launch.Job, error) {
	job := f.Job
	job.SSH = cmp.Or(job.SSH, os.Getenv(sshVariable))
	if f.all.Changed("listen") {
		if _, err := netaddr.Parse(f.listen, ""); err != nil {
			return job, fmt.Errorf("--listen: %w", err)
		}
		job.Env = append(job.Env, jobenv.Listen+"="+f.listen)
	}
	if f.all.Changed("compress") {
		job.Env = append(job.Env, jobenv.Compress+"="+zeroOrOne(f.compress))
	}
	if f.all.Changed("tls") {
		job.Env = append(job.Env, jobenv.TLS+"="+zeroOrOne(f.tls))
	}
	policy := hostlist.Policy{Oversubscribe: f.oversubscribe, RoundRobin: f.mapBy == "host" || f.mapBy == "node"}
	if !policy.RoundRobin && f.mapBy != "slot" {
		return job, fmt.Errorf("cannot map by %q; give --map-by slot or --map-by host", f.mapBy)
	}
	hosts, err := f.readHosts()
	if err != nil {
		return job, err
	}
	if at := slices.IndexFunc(hosts, func(h hostlist.Host) bool { return h.Warning != "" }); at >= 0 {
		fmt.Fprintln(os.Stderr, "tutti:", hosts[at].Warning)
	}
	if !f.all.Changed("ranks") {
		job.Ranks = hostlist.Slots(hosts)
	}
	if err := launch.CheckRanks(job.Ranks); err != nil || len(hosts) == 0 {
		return job, err
	}
	job.Hosts, err = hostlist.Place(hosts, job.Ranks, policy)
	return job, err
}

func (f *jobFlags) readHosts() ([]hostlist.Host, error) {
	switch {
	case !f.hasHosts():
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

// ownJob returns a job whose ranks run this same command with args, and with its flags except those that place them.
func (f *jobFlags) ownJob(args ...string) (launch.Job, error) {
	if rank, err := discover.Find(os.Getenv); err == nil && rank.StartedAsRank() {
		return launch.Job{}, fmt.Errorf("this is a rank of a job already, by %s, and each rank would start another; "+
			"leave out --ranks, --host and --hostfile, or unset those variables if they are left from another job", rank.Variables())
	}
	job, err := f.place()
	if err != nil {
		return job, err
	}
	job.Args = args
	f.all.Visit(func(flag *pflag.Flag) {
		if flag.Name == "ranks" || f.placing.Lookup(flag.Name) != nil {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice() // its String is in brackets, which Set does not take
		}
		for _, value := range values {
			job.Args = append(job.Args, "--"+flag.Name+"="+value)
		}
	})
	job.Path, err = os.Executable()
	return job, err
}

// joinJob makes the command one rank of the job that started it.
func (f *jobFlags) joinJob(cmd *cobra.Command) (*comm.Comm, error) {
	var err error
	f.placing.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			err = fmt.Errorf("--%s is for a job that %s starts; add --ranks or --host, or leave it out", flag.Name, cmd.Name())
		}
	})
	if err != nil {
		return nil, err
	}
	if _, err := builtin.ParseTransports("--transport", f.Transport); err != nil {
		return nil, err
	}
	f.Transport = cmp.Or(f.Transport, discover.Enter(os.Getenv)(jobenv.Transport), "auto")
	err = os.Setenv(jobenv.Transport, f.Transport)
	if f.all.Changed("compress") {
		err = errors.Join(err, os.Setenv(jobenv.Compress, zeroOrOne(f.compress)))
	}
	if err != nil {
		return nil, err
	}
	return comm.Init(cmd.Context())
}

func zeroOrOne(on bool) string {
	if on {
		return "1"
	}
	return "0"
}
