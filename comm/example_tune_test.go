package comm_test

import (
	"context"
	"errors"
	"io/fs"
	"log"

	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/op"
)

// A program can tune its main call on the first run, and load the result on later ones.
func ExampleComm_Tune() {
	ctx := context.Background()
	c, err := comm.Init(ctx)
	if err != nil {
		log.Fatal(err)
	}
	gradient := make([]float32, 1<<16)
	step := comm.AllReduce(gradient, gradient, op.Avg)

	if err = c.LoadTuning(ctx, "app.tuning"); errors.Is(err, fs.ErrNotExist) {
		if _, err = c.Tune(ctx, step, comm.TuneOptions{}); err == nil {
			err = c.SaveTuning("app.tuning")
		}
	}
	if err == nil {
		err = c.Do(ctx, step)
	}
	if err = errors.Join(err, c.Close()); err != nil {
		log.Fatal(err)
	}
}
