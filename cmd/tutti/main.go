// Command tutti launches and measures jobs that use the tutti collective communication library.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/internal/launch"
)

// errReported ends the command with the exit code 1, and no message.
var errReported = errors.New("")

// builtInExamples are for the commands that cobra adds.
var builtInExamples = map[string]string{"help": "  tutti help run", "completion": "  source <(tutti completion bash)"}

func main() {
	root := newRootCommand()
	root.SetArgs(respellForOwnJob(os.Args[1:]))
	err := root.Execute()
	if err == nil {
		return
	}
	printError(err)
	if failure, ok := errors.AsType[*launch.ExitError](err); ok {
		os.Exit(failure.Code)
	}
	os.Exit(1)
}

func printError(err error) {
	// The library's errors have the prefix already.
	if message := strings.TrimPrefix(err.Error(), "tutti: "); message != "" {
		fmt.Fprintln(os.Stderr, "tutti:", message)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "tutti",
		Short:         "Launch and measure jobs that use tutti's collective communication",
		Example:       "  tutti run -n 4 ./examples/hello\n  tutti bench allreduce --ranks 4",
		Version:       comm.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see the flags with '%s --help'", err, cmd.CommandPath())
	})
	root.AddCommand(newRunCommand(), newBenchCommand(), newTuneCommand(), newReportCommand(), newBootstrapCommand(), newInfoCommand())
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.Example == "" {
			cmd.Example = builtInExamples[cmd.Name()]
		}
	}
	return root
}

func printJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
