package comm

import "context"

// Agree reports whether ok is true on all ranks. Every rank that gets an answer gets the same one, whichever ranks die during the call,
// so a step can count on all ranks or on none. A rank that has died may be left out, and one that calls [Comm.Shrink] instead counts as false.
//
// It is a collective of the job's first communicator, and costs two short ones. It also works if that has failed. It then waits for the survivors
// as Shrink does, and fails only where Shrink would. The communicator stays failed, and the Shrink that must follow returns at once.
func (c *Comm) Agree(ctx context.Context, ok bool) (bool, error) {
	if err := c.checkFirst(ctx, "agree"); err != nil {
		return false, err
	}
	var flags uint64
	if ok {
		flags = 1
	}
	flags, err := c.generation.Agree(ctx, ctx, flags, 0)
	if err != nil {
		return false, c.errorIn("agree", explainRecovery(err))
	}
	return flags != 0, nil
}
