package engine

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/data/typemap"
)

// A Script makes a call out of simpler ones and local work, which run one after another. The whole counts as one call:
// as a collective it has one number, so any call may start while it runs.
type Script interface {
	// Write records the stages of c, or says why c is invalid. It touches no buffer.
	Write(s *Stages, c Call) error
}

// A script is what a Script has written. A prepared one runs many times.
type script struct {
	name     string
	agreed   string // what the ranks must agree on, beyond what each stage checks
	salt     uint32
	first    []func()
	stages   []stage
	uses     []extent
	memory   [][]byte
	prepared bool
}

// send returns the stage of a send's script that does the sending.
func (s *script) send() *Call {
	return &s.stages[slices.IndexFunc(s.stages, func(s stage) bool { return s.call.Kind == Send })].call
}

// A stage is local work, or work that writes more stages, or else a call.
type stage struct {
	local func() error
	later func(*Stages)
	call  Call
	plan  *plan
}

// Stages records a script. Functions given to it run under the engine's lock, on any goroutine.
type Stages struct {
	*Team
	err error
	script
}

func (t *Team) newStages() *Stages { return &Stages{Team: t} }

func (t *Team) expand(c *Call, by Script) (*plan, error) {
	s := t.newStages()
	if err := by.Write(s, *c); err != nil {
		return nil, err
	}
	s.name = c.Name()
	return &plan{script: &s.script}, s.err
}

// Run adds a call that has no script. If that is invalid, so is the whole. A script may run up to 16 collectives.
func (s *Stages) Run(c Call) {
	if s.err != nil {
		return
	}
	var p *plan
	p, s.err = s.checkCall(&c)
	s.stages = append(s.stages, stage{call: c, plan: p})
	s.uses = appendUses(s.uses, &c, s.Rank, 0)
}

// Check returns why a call that has no script would be invalid, or nil.
func (s *Stages) Check(c Call) error {
	_, err := s.checkCall(&c)
	return err
}

// Invalid returns why the stages so far are invalid, or nil.
func (s *Stages) Invalid() error { return s.err }

// Fail makes the script invalid.
func (s *Stages) Fail(err error) { s.err = err }

// First adds work that is done before any call of the group starts, so what it reads is theirs to write.
func (s *Stages) First(f func()) { s.first = append(s.first, f) }

// Local adds work. An error ends the call and leaves the team usable, so in a collective all ranks must meet it alike.
func (s *Stages) Local(f func() error) { s.stages = append(s.stages, stage{local: f}) }

// Later adds stages that can be written only when the earlier ones have run. If one is invalid, the team fails.
func (s *Stages) Later(write func(*Stages)) { s.stages = append(s.stages, stage{later: write}) }

// Agree adds to what all ranks must have said alike.
func (s *Stages) Agree(format string, args ...any) {
	text := ", " + fmt.Sprintf(format, args...)
	s.agreed += text
	s.salt = crc32.Update(s.salt, crc32.IEEETable, []byte(text))
}

// AgreeOnType is Agree for an element type, which the ranks may know by different names.
func (s *Stages) AgreeOnType(t *element.Type) {
	s.agreed += ", of " + t.Name
	s.salt = crc32.Update(s.salt, crc32.IEEETable, binary.BigEndian.AppendUint32(nil, t.ID))
}

// Memory returns working memory with arbitrary contents.
func (s *Stages) Memory(bytes int) []byte {
	buf := s.engine.spare.buffer(bytes)
	s.memory = append(s.memory, buf)
	return buf
}

// Uses declares the caller's memory that local work or a later stage reads or writes: all of buf, or what layout picks.
// The owner matters only to Clash.
func (s *Stages) Uses(owner int, buf []byte, layout *typemap.Map, written bool) {
	if layout != nil {
		from, to := layout.Reach()
		buf = buf[from:to]
	}
	s.uses = appendExtent(s.uses, buf, owner, written)
	if len(buf) > 0 {
		s.uses[len(s.uses)-1].layout = layout
	}
}

// UsesBuffersOf declares the memory that a call with no script would use on a rank.
func (s *Stages) UsesBuffersOf(owner int, c *Call, rank int) {
	s.uses = appendUses(s.uses, c, rank, owner)
}

// Clash looks, in what has been declared so far, for two owners of which one writes what the other uses.
func (s *Stages) Clash() (lower, higher int, found bool) {
	x := &s.engine.extents
	x.list = append(x.list[:0], s.uses...)
	for a, b := range x.clashes {
		return min(a.owner, b.owner), max(a.owner, b.owner), true
	}
	return 0, 0, false
}

// nextStage does a script's local work up to its next call, and starts that. It reports whether there was one.
func (e *Engine) nextStage(t *task) bool {
	for len(t.stages) > 0 && !t.failed && t.team.fault == nil {
		next := &t.stages[0]
		t.stages = t.stages[1:]
		switch {
		case next.local != nil:
			t.runLocal(next.local)
		case next.later != nil:
			t.writeLater(next.later)
		default:
			t.call, t.plan = next.call, next.plan
			if t.event != nil {
				t.event.seeStage(&t.call, t.plan)
			}
			e.startCall(t, sprint{})
			return true
		}
	}
	return false
}

func (t *task) runLocal(f func() error) {
	defer t.team.failOnPanic()
	var err error
	t.team.engine.runUserCode(func() { err = f() })
	if err != nil {
		t.record(NoPeer, err)
	}
}

func (t *task) writeLater(write func(*Stages)) {
	s := t.team.newStages()
	write(s)
	if s.err != nil {
		t.giveUp(s.err)
	}
	s.stages = append(s.stages, t.stages...)
	t.stages, t.borrowed = s.stages, append(t.borrowed, s.memory...)
}
