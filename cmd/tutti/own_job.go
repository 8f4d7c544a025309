package main

import (
	"errors"
	"os"

	"github.com/tutti/tutti/internal/control/jobenv"
	"github.com/tutti/tutti/internal/job/discover"
)

// checkNotARank refuses to let a command start a job of itself if it is already a rank of one.
func checkNotARank() error {
	if rank, err := discover.Find(os.Getenv); os.Getenv(jobenv.ID) != "" || err == nil && rank.Size > 1 {
		return errors.New("this is a rank of a job already, and each rank would start another; leave out --ranks, --host and --hostfile")
	}
	return nil
}
