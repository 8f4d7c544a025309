// Package gpu gives a program buffers in a GPU's memory, which go into the same calls as slices.
// Where there is no GPU they are in host memory, and the program is the same.
//
//	dev, err := gpu.Open(ctx, c)
//	...
//	defer dev.Close()
//	buf, err := gpu.Alloc[float32](dev, n)
//	...
//	err = c.Do(ctx, comm.AllReduce(buf, buf, op.Sum))
//
// A call waits for the work that was in its buffers' streams when it began. When it completes, its own work
// on the device is done too.
//
// This is tutti's only package with cgo. It loads the CUDA driver and NCCL at run time, so building needs neither.
// Every error is a [*comm.Error].
package gpu
