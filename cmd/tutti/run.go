package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/launch"
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [-n RANKS] [flags] PROGRAM [ARGS...]",
		Short: "Run a program as a job of several ranks, on this host or through ssh",
		Long: `Run a program as a job of several ranks, on this host or through ssh.

PROGRAM is a Go package, .go files or an executable. Go source is built once, as by 'go run'.
Flags after PROGRAM are the program's. Rank 0 gets stdin. If a rank fails, the others
are stopped, unless --keep-going or --max-restarts is given, and tutti exits with that rank's code.

With --host or --hostfile, the program is copied to each host that lacks it; no host needs tutti or Go.
A bare name on PATH, such as hostname, is looked up on each host instead.`,
		Example: `  tutti run -n 4 ./examples/hello
  tutti run -n 2 --transport tcp --tag main.go --steps 100
  tutti run -n 4 --profile job.json ./examples/cg && tutti report job.json
  tutti run --host a:4,b:4 -x DATA_DIR ./train`,
		DisableFlagParsing: true, // mpirun's spellings have to be rewritten first
	}
	var f jobFlags
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.SortFlags = false
	flags.IntVarP(&f.Ranks, "ranks", "n", 0, "number of ranks to start (also -np); with hosts, all their slots by default")
	f.registerHosts(flags)
	dryRun := flags.Bool("dry-run", false, "print each rank's host, and start nothing")
	f.registerLinks(flags)
	flags.BoolVar(&f.Tag, "tag", false, "start each line of output with [RANK]")
	flags.BoolVar(&f.KeepGoing, "keep-going", false, "let the other ranks go on when one fails; a killed rank is forgiven if another exits with 0")
	flags.IntVar(&f.MaxRestarts, "max-restarts", 0, "replace ranks that fail or are lost, up to `N` times in all, in a program that lets them join")
	flags.StringVar(&f.Output.Profile, "profile", "", "write the job's profile to this `file`, for 'tutti report' (default $"+jobenv.Profile+")")
	flags.StringVar(&f.Output.Timeline, "timeline", "", "write the job's calls to this `file`, which Perfetto opens (default $"+jobenv.Timeline+")")
	flags.StringVar(&f.Tuning, "tuning", "", "choose algorithms by this `file` from 'tutti tune' (default $"+jobenv.Tuning+")")
	bind := flags.Bool("bind", true, "pin each rank to its own CPUs, if there are enough")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := flags.Parse(respell(cmd, args)); err != nil {
			return cmd.FlagErrorFunc()(cmd, err)
		}
		if help, _ := flags.GetBool("help"); help {
			return cmd.Help()
		}
		if flags.NArg() == 0 && !*dryRun {
			return errors.New("no program to run; name one, as in 'tutti run -n 4 ./cmd/app'")
		}
		if !f.startsJob() {
			return errors.New("no number of ranks; give -n or --host before the program, as in 'tutti run -n 4 " + cmp.Or(flags.Arg(0), "./cmd/app") + "'")
		}
		for _, name := range []string{"profile", "timeline", "tuning"} {
			if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
				return fmt.Errorf("--%s is empty; name a file, or leave it out", name)
			}
		}
		job, err := f.place()
		if err != nil {
			return err
		}
		if *dryRun {
			return printPlacement(cmd.OutOrStdout(), job)
		}
		job.Path, job.Args, job.NoBind = flags.Arg(0), flags.Args()[1:], !*bind
		return launch.Run(cmd.Context(), job)
	}
	return cmd
}

// mpirunFlags gives our name for each of mpirun's flags, which take one hyphen or two.
var mpirunFlags = map[string]string{
	"np": "ranks", "host": "host", "hosts": "host", "hostfile": "hostfile", "machinefile": "hostfile",
	"map-by": "map-by", "oversubscribe": "oversubscribe",
}

// respell rewrites mpirun's flags, since -np would parse as -n p. It stops at the program's name.
func respell(cmd *cobra.Command, args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && strings.HasPrefix(args[i], "-") && args[i] != "--"; i++ {
		name, _, _ := strings.Cut(args[i], "=")
		if ours, known := mpirunFlags[strings.TrimLeft(name, "-")]; known {
			args[i] = "--" + ours + args[i][len(name):]
		}
		flag := cmd.Flags().Lookup(strings.TrimPrefix(args[i], "--"))
		if len(args[i]) == len("-n") {
			flag = cmd.Flags().ShorthandLookup(args[i][1:])
		}
		if flag != nil && flag.NoOptDefVal == "" {
			i++ // its value
		}
	}
	return args
}

// respellForOwnJob rewrites mpirun's flags for bench and tune, where -hostfile would parse as -h and more. In bench, -np stays a mistake.
func respellForOwnJob(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		ours := mpirunFlags[strings.TrimLeft(name, "-")]
		if strings.HasPrefix(name, "-") && ours != "" && (args[0] == "tune" || args[0] == "bench" && ours != "ranks") {
			args[i] = "--" + ours + arg[len(name):]
		}
	}
	return args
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
