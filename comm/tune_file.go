package comm

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/engine/tuning"
)

// SaveTuning writes what c has tuned and loaded to a file, atomically. Only rank 0 does: on the others it does nothing.
// A tuning file that is there keeps its comments, and its rules for all that c has not tuned. Any other file is refused.
func (c *Comm) SaveTuning(path string) error {
	if !c.usable() {
		return errNoComm()
	}
	if c.Rank() != 0 {
		return nil
	}
	table := c.inner.Tuning()
	if err := tuning.Save(path, table.Measured(), table); err != nil {
		return c.errorIn("save tuning", err)
	}
	return nil
}

// LoadTuning replaces c's tuning with that of a file from [Comm.SaveTuning] or the command tutti tune.
// It is a collective, and no other may be in progress on c. Rank 0 reads the file, and the others ignore path.
//
// If it cannot be loaded, all ranks get [ErrInvalid], which is also [fs.ErrNotExist] if there is no such file, and c
// stays as it was. If it has nothing for c's numbers of ranks and hosts or its links, rank 0 logs a warning.
func (c *Comm) LoadTuning(ctx context.Context, path string) error {
	const op = "load tuning"
	if !c.usable() {
		return errNoComm()
	}
	var own []byte
	if c.Rank() == 0 {
		own = readTuning(path)
	}
	var in Inbox[byte]
	if err := c.Do(ctx, in.Broadcast(own, 0).partOf(op, c.checkIdle())); err != nil {
		return err
	}
	if in.Data[0] != tuningRead {
		return c.invalid(op, "%w", tuningError(in.Data))
	}
	table, err := tuning.Parse("rank 0's tuning", in.Data[1:])
	if err != nil {
		return c.invalid(op, "%w", err)
	}
	if shape := c.inner.Shape(); c.Rank() == 0 && !slices.Contains(table.Shapes(), shape) {
		c.inner.Engine().Log.Warn("the tuning file is for another shape of job, so the defaults apply; run 'tutti tune' for this one",
			zap.String("file", path), zap.Stringer("job", shape), zap.Stringers("tuned", table.Shapes()))
	}
	c.inner.SetTuning(table)
	return nil
}

// The first byte of rank 0's message says what follows: a table, or the text of an error.
const (
	tuningRead = iota
	tuningMissing
	tuningBad
)

func readTuning(path string) []byte {
	switch table, err := tuning.Read(path); {
	case errors.Is(err, fs.ErrNotExist):
		return append([]byte{tuningMissing}, err.Error()...)
	case err != nil:
		return append([]byte{tuningBad}, err.Error()...)
	default:
		return append([]byte{tuningRead}, table.Text()...)
	}
}

// A tuningError is rank 0's message if that holds an error. It is the same on every rank, so that all take the same branch on it.
type tuningError string

func (e tuningError) Error() string { return string(e[1:]) }

func (e tuningError) Is(target error) bool { return e[0] == tuningMissing && target == fs.ErrNotExist }
