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
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// An Agreement is the path that all ranks of a communicator take.
type Agreement struct {
	Path Path
	// Reason says why no faster path is used.
	Reason      string
	NCCLVersion int // if it was loaded
}

// capabilities are what a rank tells the others about its device.
type capabilities struct {
	Requested Path
	Require   bool
	Identity  [16]byte // of the GPU, as NCCL sees it
	NoGPU     errorText
	NoNCCL    errorText
}

// An errorText is an error's message, or empty. Its size is fixed so that it can go into an allgather.
type errorText [400]byte

func errorTextOf(err error) (e errorText) {
	if err != nil {
		copy(e[:], err.Error())
	}
	return e
}

func (e errorText) String() string {
	return strings.ToValidUTF8(string(bytes.TrimRight(e[:], "\x00")), "")
}

// firstError returns the error of the lowest rank that has one, or "". It names the rank unless all have the same.
func firstError[T any](all []T, of func(T) errorText) string {
	rank := slices.IndexFunc(all, func(t T) bool { return of(t)[0] != 0 })
	if rank < 0 {
		return ""
	}
	first := of(all[rank])
	if slices.ContainsFunc(all, func(t T) bool { return of(t) != first }) {
		return fmt.Sprintf("on rank %d, %s", rank, first)
	}
	return first.String()
}

func allGather[T any](ex *execution, own T) ([]T, error) {
	all := make([]T, ex.Size)
	return all, ex.Do(call.Call{Collective: sched.AllGather, Elem: element.Byte, Dst: element.Bytes(all), Src: bytesOf(&own)})
}

// shareError is a collective that gives every rank the first of their errors, or "" if there is none.
func shareError(ex *execution, own error) (reason string, err error) {
	all, err := allGather(ex, errorTextOf(own))
	return firstError(all, func(e errorText) errorText { return e }), err
}

func (s *commState) capabilities(ex *execution) capabilities {
	d := ex.device
	own := capabilities{Requested: d.Requested, Require: d.Require, NoGPU: errorTextOf(d.NoGPU)}
	unusable := d.NoGPU
	if !d.NamedCUDA || d.Requested == Host {
		unusable = nil
	}
	if d.GPU != nil && (d.Requested == Auto || d.Requested == NCCL) {
		identity := sha256.Sum256(fmt.Appendln(nil, d.GPU.About().UUID, ex.comm.Host(ex.Rank), d.HostID))
		copy(own.Identity[:], identity[:])
		nccl, err := d.GPU.NCCL()
		own.NoNCCL = errorTextOf(err)
		if err == nil {
			s.NCCLVersion = nccl.Version()
		} else if d.NamedNCCL {
			unusable = err
		}
	}
	if unusable != nil {
		d.warn.Do(func() { ex.comm.Log().Warn("a library that was named cannot be used", zap.Error(unusable)) })
	}
	return own
}

// agree sets the path, or pathErr, to the same value on all ranks.
func (s *commState) agree(ex *execution) error {
	all, err := allGather(ex, s.capabilities(ex))
	if err != nil {
		return err
	}
	requested, require := Auto, false
	for rank, c := range all {
		require = require || c.Require
		if c.Requested == Auto || c.Requested == Host {
			continue
		}
		requested = cmp.Or(requested, c.Requested)
		if c.Requested != requested {
			s.pathErr = fmt.Errorf("%w: rank %d asks for the path %s, and a lower one for %s; give all the same", call.ErrMismatch, rank, c.Requested, requested)
			return nil
		}
	}
	noGPU := firstError(all, func(c capabilities) errorText { return c.NoGPU })
	switch {
	case noGPU == "":
		err = s.choose(ex, all, requested)
	case slices.ContainsFunc(all, func(c capabilities) bool { return c.NoGPU[0] == 0 }):
		s.Path, s.Reason = Staged, "no GPU: "+noGPU
	default:
		s.Path, s.Reason = Host, "no GPU: "+noGPU
	}
	switch {
	case err != nil:
		return err
	case require && noGPU != "":
		s.pathErr = fmt.Errorf("%w: a GPU is required, but %s", ErrUnavailable, noGPU)
	case requested != Auto && s.Path != requested:
		s.pathErr = fmt.Errorf("%w: %s is asked for, and there is %s", ErrUnavailable, requested, s.Reason)
	}
	d := ex.device
	d.mu.Lock()
	d.first = cmp.Or(d.first, s.Agreement)
	d.mu.Unlock()
	ex.comm.Log().Info("agreed on a GPU path", zap.Int("size", ex.Size), zap.Stringer("path", s.Path), zap.String("reason", s.Reason))
	return nil
}

// choose takes the fastest path that works, among ranks that all have a GPU.
func (s *commState) choose(ex *execution, all []capabilities, requested Path) error {
	var reasons []string
	s.Path = Staged
	for _, candidate := range []struct {
		path    Path
		name    string
		connect func(*execution, []capabilities) (reason string, err error)
	}{{NCCL, "NCCL", s.connectNCCL}, {IPC, "IPC", s.connectIPC}} {
		if requested != Auto && requested != candidate.path {
			continue
		}
		reason, err := candidate.connect(ex, all)
		if reason == "" && err == nil {
			s.Path = candidate.path
			break
		}
		s.dropFabric()
		if err != nil {
			return err
		}
		reasons = append(reasons, fmt.Sprintf("no %s: %s", candidate.name, reason))
	}
	s.Reason = strings.Join(reasons, "; ")
	if s.Path == requested && requested != NCCL {
		s.Reason = "it was asked for"
	}
	return nil
}

// A Path is how a communicator's collectives move device buffers. Package gpu documents them.
type Path uint8

// The paths, the fastest first.
const (
	Auto Path = iota
	NCCL
	IPC
	Staged
	Host
)

var pathNames = []string{"auto", "nccl", "ipc", "staged", "host"}

func (p Path) String() string {
	if p > Host {
		return fmt.Sprintf("Path(%d)", uint8(p))
	}
	return pathNames[p]
}

// ParsePath returns the path whose name is text, or Auto if that is empty. The error names source as the origin of text.
func ParsePath(source, text string) (Path, error) {
	i := slices.Index(pathNames, strings.ToLower(strings.TrimSpace(text)))
	if i < 0 && text != "" {
		return Auto, fmt.Errorf("%s is %q; set it to one of %s", source, text, strings.Join(pathNames, ", "))
	}
	return Path(max(i, 0)), nil
}
