package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/internal/jobenv"
	"github.com/tutti/tutti/internal/launch"
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run -n RANKS [flags] PROGRAM [ARGS...]",
		Short: "Run a program as a job of several ranks on this host",
		Long: `Run a program as a job of several ranks on this host.

PROGRAM is a Go package, .go files or an executable. Go source is built once, as by 'go run'.
Flags after PROGRAM are the program's. Rank 0 gets stdin. If a rank fails, the others
are stopped, unless --keep-going is given, and tutti exits with that rank's code.`,
		Example: `  tutti run -n 4 ./examples/hello
  tutti run -n 2 --transport tcp --tag main.go --steps 100`,
		DisableFlagParsing: true, // -np has to be rewritten first
	}
	var job launch.Job
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.IntVarP(&job.Ranks, "ranks", "n", 0, "number of ranks to start (also -np)")
	flags.StringVar(&job.Transport, "transport", "", transportUsage())
	flags.BoolVar(&job.Tag, "tag", false, "start each line of output with [RANK]")
	flags.BoolVar(&job.KeepGoing, "keep-going", false, "let the other ranks go on when one fails; a killed rank is forgiven if another exits with 0")
	flags.BoolVar(&job.TLS, "tls", false, "encrypt the job's TCP connections")
	bind := flags.Bool("bind", true, "pin each rank to its own CPUs, if there are enough")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := flags.Parse(rewriteNP(cmd, args)); err != nil {
			return cmd.FlagErrorFunc()(cmd, err)
		}
		if help, _ := flags.GetBool("help"); help {
			return cmd.Help()
		}
		if flags.NArg() == 0 {
			return errors.New("no program to run; name one, as in 'tutti run -n 4 ./cmd/app'")
		}
		if !flags.Changed("ranks") {
			return errors.New("no number of ranks; give -n before the program, as in 'tutti run -n 4 " + flags.Arg(0) + "'")
		}
		job.Path, job.Args, job.NoBind = flags.Arg(0), flags.Args()[1:], !*bind
		return launch.Run(cmd.Context(), job)
	}
	return cmd
}

func transportUsage() string {
	return "how ranks talk: " + jobenv.TransportChoices + " (default $" + jobenv.Transport + ", or auto)"
}

// rewriteNP turns mpirun's -np, which would parse as -n p, into --ranks. It stops at the program's name.
func rewriteNP(cmd *cobra.Command, args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && strings.HasPrefix(args[i], "-") && args[i] != "--"; i++ {
		if name, _, _ := strings.Cut(args[i], "="); name == "-np" || name == "--np" {
			args[i] = "--ranks" + args[i][len(name):]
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
