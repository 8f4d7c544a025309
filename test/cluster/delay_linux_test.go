package cluster

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// delay makes all that a host sends take so much longer. Many kernels lack netem, so the host's frames pass through this
// process: they come out of one tap device, wait in a queue, and go into another on the bridge.
func (c *cluster) delay(by time.Duration) {
	for _, h := range c.hosts {
		inner, innerName := c.newTap()
		outer, outerName := c.newTap()
		near := newBridge(c.t)
		runOutside(c.t, "ip link set %s up mtu %d txqueuelen 5000 master %s", outerName, jumboFrame, c.bridge)
		runOutside(c.t, "ip link set %s up mtu %d txqueuelen 5000 master %s", innerName, jumboFrame, near)
		runOutside(c.t, "ip link set %s mtu %d master %s", h.port, jumboFrame, near)
		h.runAsRoot("ip link set eth0 mtu %d", jumboFrame)
		var carriers sync.WaitGroup
		carriers.Go(func() { carry(outer, inner, by) })
		carriers.Go(func() { carry(inner, outer, 0) })
		c.t.Cleanup(func() {
			_, _ = inner.Close(), outer.Close()
			carriers.Wait()
		})
	}
}

// jumboFrame keeps the frames few, so that passing them on leaves the cores to the ranks.
const jumboFrame = 65000

func (c *cluster) newTap() (*os.File, string) {
	name := fmt.Sprint("tap", lastDevice.Add(1))
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		c.t.Skip("this machine cannot make tap devices: ", err)
	}
	request, err := unix.NewIfreq(name)
	require.NoError(c.t, err)
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
	require.NoError(c.t, unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
	return os.NewFile(uintptr(fd), name), name
}

// carry passes frames on, each after a delay, until from is closed.
func carry(to, from *os.File, delay time.Duration) {
	type frame struct {
		memory *[1 << 16]byte
		length int
		leaves time.Time
	}
	queue, frames := make(chan frame, 5000), sync.Pool{New: func() any { return new([1 << 16]byte) }}
	go func() {
		defer close(queue)
		for {
			f := frame{memory: frames.Get().(*[1 << 16]byte)}
			var err error
			if f.length, err = from.Read(f.memory[:]); err != nil {
				return
			}
			f.leaves = time.Now().Add(delay)
			queue <- f
		}
	}()
	for f := range queue {
		time.Sleep(time.Until(f.leaves))
		_, _ = to.Write(f.memory[:f.length]) // a network may lose a frame
		frames.Put(f.memory)
	}
}
