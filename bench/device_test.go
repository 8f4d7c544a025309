package bench

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/comm"
	"github.com/tutti/tutti/comm/commtest"
	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/device"
	"github.com/tutti/tutti/internal/device/ptx"
	"github.com/tutti/tutti/transport/gpu"
)

// onFallback gives each rank a device in host memory.
func onFallback(t *testing.T, ranks int, body func(context.Context, *comm.Comm, Device), options ...comm.Option) {
	commtest.Run(t, ranks, func(ctx context.Context, c *comm.Comm) error {
		dev, err := gpu.Open(ctx, c, gpu.WithPath(gpu.Host))
		if err != nil {
			return err
		}
		body(ctx, c, dev)
		return dev.Close()
	}, options...)
}

func TestEveryCollectiveIsRightOnADevice(t *testing.T) {
	onFallback(t, 3, func(ctx context.Context, c *comm.Comm, dev Device) {
		for _, collective := range Collectives() {
			cfg := quick(collective, 0)
			cfg.MaxBytes, cfg.StepFactor, cfg.Root, cfg.Device = 1000, 1000, 1, dev
			cfg.Types = []datatype.Type{datatype.Int8, datatype.Half, datatype.Complex128}
			report, err := Run(ctx, c, cfg, nil)
			if assert.NoError(t, err, collective) {
				assert.Equal(t, DeviceMemory, report.Memory)
				assert.Equal(t, "host", report.Device.Path)
			}
		}
	})
}

func TestWrongResultsOnADeviceAreCaught(t *testing.T) {
	onFallback(t, 2, func(ctx context.Context, c *comm.Comm, dev Device) {
		for _, collective := range []string{"allreduce", "broadcast", sendRecv} {
			cfg := quick(collective, 8000)
			cfg.Device = dev
			report, err := Run(ctx, c, cfg, nil)
			if assert.ErrorIs(t, err, ErrWrong, collective) {
				assert.Positive(t, *report.Rows[0].OutOfPlace.Wrong)
				assert.Positive(t, *report.Rows[0].InPlace.Wrong)
			}
		}
	}, corruptingTransport())
}

func TestCheckRefusesWhatADeviceCannotDo(t *testing.T) {
	onFallback(t, 1, func(_ context.Context, _ *comm.Comm, dev Device) {
		for _, test := range []struct {
			collective string
			device     Device
			want       string
		}{
			{"scan", (*gpu.Device)(nil), "not open"},
			{"scan", new(gpu.Device), "not open"},
			{Sparse, dev, "sparse takes no device buffers"},
		} {
			cfg := DefaultConfig(test.collective)
			cfg.Device = test.device
			assert.ErrorContains(t, cfg.Check(2), test.want)
		}
	})
}

func TestTheRouteIsThatOfTheCalls(t *testing.T) {
	for _, test := range []struct {
		cfg            Config
		agreed         device.Path
		path, mentions string
	}{
		{Config{Collective: "allreduce", Algorithm: algo.Auto}, device.NCCL, "nccl", "as agreed"},
		{Config{Collective: "allreduce", Algorithm: algo.Ring}, device.NCCL, "staged", "--algo"},
		{Config{Collective: "allreduce", Algorithm: algo.Ring}, device.Host, "host", "as agreed"},
		{Config{Collective: "allreduce", Reproducible: true}, device.IPC, "staged", "--reproducible"},
		{Config{Collective: "allgather", Reproducible: true}, device.IPC, "ipc", "as agreed"},
		{Config{Collective: sendRecv}, device.NCCL, "nccl", "messages never use NCCL"},
		{Config{Collective: barrier}, device.NCCL, "nccl", "runs on the host"},
	} {
		r := test.cfg.route(device.Agreement{Path: test.agreed, Reason: "as agreed"})
		assert.Equal(t, test.path, r.Path, "%+v", test)
		assert.Contains(t, r.Heading(), test.mentions)
	}
}

// A reduction with no kernel would be staged, and Route would have to report that.
func TestEveryReductionHasAGPUKernel(t *testing.T) {
	variants, err := Config{Collective: "allreduce", Types: datatype.All(), Ops: Ops()}.variants(2)
	require.NoError(t, err)
	for _, v := range variants {
		for _, cfg := range []Config{{}, {Wide: true}} {
			_, ok := ptx.For(kernel.Op(cfg.applied(v.op)), element.Number(v.typ))
			assert.True(t, ok, "%s %s", v.typ, cfg.applied(v.op))
		}
	}
}
