package compose

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/typemap"
	"github.com/tutti/tutti/internal/engine/call"
)

// A script is a call as a series of stages: child calls, and local work between them. Writing one touches no buffer.
// It is its own [call.Program] and [call.Run], and a persistent request runs it many times.
type script struct {
	*call.Group
	on  call.Comm
	err error // why it is invalid

	outline call.Outline
	agreed  string // what the ranks must agree on, beyond what each stage checks
	salt    uint32
	stamped bool // the outline has the fingerprint of the first collective
	first   []func()
	stages  []stage
	last    func() error // follows even the barrier on exit, so it may fail on only some ranks

	rest    []stage // of this run
	started bool
}

// A stage is local work, or work that writes more stages, or else a call.
type stage struct {
	local   func() error
	later   func(*script)
	call    call.Call
	program call.Program // if that is an operation
	run     call.Run
}

func newScript(on call.Comm) *script { return &script{Group: on.Group(), on: on} }

// Run adds a call that has no modifiers. If that is invalid, so is the whole.
func (s *script) Run(c call.Call) {
	if s.err != nil {
		return
	}
	program, fingerprint, err := s.on.Check(c)
	if c.Collective != 0 && !s.stamped {
		s.outline.Fingerprint, s.stamped = fingerprint, true
	}
	if c.Kind == call.Send {
		s.outline.Sent = len(c.Src)
	}
	s.err, s.stages = err, append(s.stages, stage{call: c, program: program})
	s.UsesBuffersOf(0, &c, s.Rank)
}

// Check returns why a call that has no modifiers would be invalid, or nil.
func (s *script) Check(c call.Call) error {
	_, _, err := s.on.Check(c)
	return err
}

// First adds work that is done before any call of the group starts, so those may overwrite what it reads.
func (s *script) First(f func()) { s.first = append(s.first, f) }

// Try adds work. An error ends the call and leaves the communicator usable, so in a collective all ranks must meet it alike.
func (s *script) Try(f func() error) { s.stages = append(s.stages, stage{local: f}) }

// Local adds work that cannot fail.
func (s *script) Local(f func()) {
	s.Try(func() error {
		f()
		return nil
	})
}

// Later adds plain stages that can be written only when the earlier ones have run. If one is invalid, the communicator fails.
func (s *script) Later(write func(*script)) { s.stages = append(s.stages, stage{later: write}) }

// Agree adds to the arguments that must be equal on all ranks.
func (s *script) Agree(format string, args ...any) {
	text := ", " + fmt.Sprintf(format, args...)
	s.agreed += text
	s.salt = crc32.Update(s.salt, crc32.IEEETable, []byte(text))
}

// AgreeOnType is Agree for an element type, which the ranks may know by different names.
func (s *script) AgreeOnType(t *element.Type) {
	s.agreed += ", of " + t.Name
	s.salt = crc32.Update(s.salt, crc32.IEEETable, binary.BigEndian.AppendUint32(nil, t.ID))
}

// Memory returns working memory with arbitrary contents.
func (s *script) Memory(bytes int) []byte {
	buf := s.on.Memory(bytes)
	s.outline.Memory = append(s.outline.Memory, buf)
	return buf
}

// Uses declares the caller's memory that local work or a later stage reads or writes: all of buf, or what layout picks.
// The owner matters only to Clash.
func (s *script) Uses(owner int, buf []byte, layout *typemap.Map, written bool) {
	s.outline.Uses = call.AppendExtent(s.outline.Uses, buf, layout, owner, written)
}

// UsesBuffersOf declares the memory that a call with no modifiers would use on a rank.
func (s *script) UsesBuffersOf(owner int, c *call.Call, rank int) {
	s.outline.Uses = call.AppendUses(s.outline.Uses, c, rank, owner)
}

// Clash looks, in what has been declared so far, for two owners of which one writes what the other uses.
func (s *script) Clash() (lower, higher int, found bool) {
	x := s.on.Overlaps()
	x.Extents = append(x.Extents[:0], s.outline.Uses...)
	for a, b := range x.Clashes {
		return min(a.Owner, b.Owner), max(a.Owner, b.Owner), true
	}
	return 0, 0, false
}

// Outline implements [call.Program].
func (s *script) Outline() *call.Outline { return &s.outline }

// Begin implements [call.Program].
func (s *script) Begin(_ call.Call, on call.Comm, seq uint64) (_ call.Run, err error) {
	for i := range s.stages {
		if st := &s.stages[i]; st.program != nil {
			if st.run, err = st.program.Begin(st.call, on, seq); err != nil {
				s.End()
				return nil, err
			}
		}
	}
	for _, f := range s.first {
		f()
	}
	s.rest, s.started = s.stages, false
	return s, nil
}

// Advance implements [call.Run]. It does the local work up to the next call, and starts that.
func (s *script) Advance(t call.Task) bool {
	if !s.started {
		s.started = true
		t.Agree(s.agreed, s.salt)
	}
	for len(s.rest) > 0 {
		next := &s.rest[0]
		s.rest = s.rest[1:]
		switch {
		case next.local != nil:
			if !t.Local(next.local) {
				return false
			}
		case next.later != nil:
			later := newScript(t)
			next.later(later)
			if later.err != nil {
				t.Fail(later.err)
				return false
			}
			s.rest = slices.Concat(later.stages, s.rest)
		default:
			t.Start(next.call, next.run)
			return len(s.rest) > 0
		}
	}
	return false
}

// End implements [call.Run].
func (s *script) End() {
	for i := range s.stages {
		if st := &s.stages[i]; st.run != nil {
			st.run.End()
			st.run = nil
		}
	}
}
