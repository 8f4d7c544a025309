package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tutti/tutti/internal/base/atomicfile"
	"github.com/tutti/tutti/internal/profile/report"
)

// reportMemory keeps the garbage collector from letting the heap grow to twice the largest summary.
const reportMemory = 3 << 29

func newReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report FILE [flags]",
		Short: "Show where a profiled job spent its time, and which rank the others wait for",
		Long: `Show where a profiled job spent its time, and which rank the others wait for.

FILE is what 'tutti run --profile FILE' wrote. The summary has the share of time in communication, the imbalance over ranks
and a row for each call, for the job and for each region. The page adds rank-to-rank traffic, time by rank and message sizes.`,
		Example: "  tutti run -n 4 --profile job.json ./examples/cg\n  tutti report job.json\n  tutti report job.json --html job.html",
	}
	page := cmd.Flags().String("html", "", "write a self-contained web page to this `file`, instead of printing the summary")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("name one profile, as in 'tutti report job.json'; 'tutti run --profile job.json' records it")
		}
		debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), reportMemory))
		summary, err := report.Read(args[0])
		switch {
		case err != nil:
			return err
		case !cmd.Flags().Changed("html"):
			return summary.WriteText(cmd.OutOrStdout())
		case isSameFile(args[0], *page):
			return fmt.Errorf("the page would replace the profile %s; give --html another file", args[0])
		}
		return atomicfile.Write(*page, summary.WritePage)
	}
	return cmd
}

func isSameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
