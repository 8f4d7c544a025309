package device

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine"
	"github.com/tutti/tutti/internal/sched"
)

// An Agreement is the path that all ranks of a communicator take.
type Agreement struct {
	Path Path
	// Reason says why they take no faster one.
	Reason      string
	NCCLVersion int // if it was loaded
}

// A card is what a rank tells the others of its device.
type card struct {
	Wish     Path
	Require  bool
	Identity [16]byte // of the GPU, as NCCL sees it
	NoGPU    excuse
	NoNCCL   excuse
}

// An excuse is the text of an error, or empty.
type excuse [400]byte

func excuseFor(err error) (e excuse) {
	if err != nil {
		copy(e[:], err.Error())
	}
	return e
}

func (e excuse) String() string {
	return strings.ToValidUTF8(string(bytes.TrimRight(e[:], "\x00")), "")
}

// firstExcuse returns that of the lowest rank that has one, or "". It names the rank unless all have the same.
func firstExcuse[T any](all []T, of func(*T) *excuse) string {
	rank := slices.IndexFunc(all, func(t T) bool { return of(&t)[0] != 0 })
	if rank < 0 {
		return ""
	}
	first := of(&all[rank])
	if slices.ContainsFunc(all, func(t T) bool { return *of(&t) != *first }) {
		return fmt.Sprintf("on rank %d, %s", rank, first)
	}
	return first.String()
}

func allGather[T any](w work, own T) ([]T, error) {
	all := make([]T, w.Team.Size)
	return all, w.Do(engine.Call{Collective: sched.AllGather, Elem: element.Byte, Dst: element.Bytes(all), Src: bytesOf(&own)})
}

// compare tells all ranks of the first that has failed at something.
func compare(w work, own error) (obstacle string, err error) {
	all, err := allGather(w, excuseFor(own))
	return firstExcuse(all, func(e *excuse) *excuse { return e }), err
}

func (s *session) card(w work) card {
	d := w.device
	own := card{Wish: d.Wish, Require: d.Require, NoGPU: excuseFor(d.Absent)}
	unusable := d.Absent
	if !d.NamedCUDA || d.Wish == Host {
		unusable = nil
	}
	switch {
	case d.GPU == nil:
	case d.Wish != Auto && d.Wish != NCCL:
	default:
		identity := sha256.Sum256(fmt.Appendln(nil, d.GPU.About().UUID, hostOf(w.Team, w.Team.Rank), d.HostID))
		copy(own.Identity[:], identity[:])
		nccl, err := d.nccl()
		own.NoNCCL = excuseFor(err)
		if err == nil {
			s.NCCLVersion = nccl.Version()
		} else if d.NamedNCCL {
			unusable = err
		}
	}
	if unusable != nil {
		d.warn.Do(func() { w.Team.Engine().Log.Warn("a library that was named cannot be used", zap.Error(unusable)) })
	}
	return own
}

func hostOf(t *engine.Team, rank int) int32 { return t.Engine().Places[t.JobRank(rank)].Host }

// agree settles the session's path, or its refusal, alike on all ranks.
func (s *session) agree(w work) error {
	cards, err := allGather(w, s.card(w))
	if err != nil {
		return err
	}
	wish, require := Auto, false
	for rank, c := range cards {
		require = require || c.Require
		if c.Wish == Auto || c.Wish == Host {
			continue
		}
		wish = cmp.Or(wish, c.Wish)
		if c.Wish != wish {
			s.refusal = fmt.Errorf("%w: rank %d asks for the path %s, and a lower one for %s; give all the same", engine.ErrMismatch, rank, c.Wish, wish)
			return nil
		}
	}
	lack := firstExcuse(cards, func(c *card) *excuse { return &c.NoGPU })
	switch {
	case lack == "":
		err = s.choose(w, cards, wish)
	case slices.ContainsFunc(cards, func(c card) bool { return c.NoGPU[0] == 0 }):
		s.Path, s.Reason = Staged, "no GPU: "+lack
	default:
		s.Path, s.Reason = Host, "no GPU: "+lack
	}
	switch {
	case err != nil:
		return err
	case require && lack != "":
		s.refusal = fmt.Errorf("%w: a GPU is required, but %s", ErrUnavailable, lack)
	case wish != Auto && s.Path != wish:
		s.refusal = fmt.Errorf("%w: %s is asked for, and there is %s", ErrUnavailable, wish, s.Reason)
	}
	w.Team.Engine().Log.Info("agreed on a GPU path", zap.Int("size", w.Team.Size), zap.Stringer("path", s.Path), zap.String("reason", s.Reason))
	return nil
}

// choose takes the fastest path that works, among ranks that all have a GPU.
func (s *session) choose(w work, cards []card, wish Path) error {
	var reasons []string
	defer func() {
		s.Reason = strings.Join(reasons, "; ")
		if s.Path == wish && wish != NCCL {
			s.Reason = "it was asked for"
		}
	}()
	for _, way := range []struct {
		path    Path
		name    string
		connect func(work, []card) (obstacle string, err error)
	}{{NCCL, "NCCL", s.connectNCCL}, {IPC, "IPC", s.connectIPC}} {
		if wish != Auto && wish != way.path {
			continue
		}
		obstacle, err := way.connect(w, cards)
		s.Path = way.path
		if obstacle == "" && err == nil {
			return nil
		}
		s.dropFabric()
		if err != nil {
			return err
		}
		reasons = append(reasons, fmt.Sprintf("no %s: %s", way.name, obstacle))
	}
	s.Path = Staged
	return nil
}
