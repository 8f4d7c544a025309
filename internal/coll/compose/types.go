package compose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/element"
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/sched"
)

// setElement gives a call the type of the data that is sent: that of the layouts, where there are any.
func (m *Modifiers) setElement(c *call.Call, src, dst *side, rank int) (err error) {
	sides := []*side{src, dst}
	if c.Collective == sched.Scatter {
		slices.Reverse(sides)
	}
	sides = slices.DeleteFunc(sides, func(d *side) bool { return d == nil })
	var types []*element.Type
	for _, side := range sides {
		if err := side.findTypes(c); err != nil {
			return err
		}
		types = append(types, side.types...)
	}
	types = slices.DeleteFunc(types, func(t *element.Type) bool { return t == nil })
	if inbox := cmp.Or(m.Inbox, c.Extras().Inbox); inbox != nil {
		c.Elem, err = elementOfInbox(c, inbox.Elem(), types)
		return err
	}
	if len(types) == 0 {
		types = append(types, elementOfEmpty(c.Elem, sides))
	}
	switch mixed := slices.IndexFunc(types, func(t *element.Type) bool { return t.Mixed }); {
	case mixed >= 0 && c.Kind == call.Send && src.layouts[0].Size() == 0:
		c.Elem = element.Byte // so that it suits a struct of any padding
	case mixed >= 0 && c.Uneven():
		err = setMixedParts(c, src, dst, rank)
	default:
		c.Elem, err = commonElement(c, types)
		if mixed >= 0 && c.Collective != 0 {
			one := types[mixed : mixed+1]
			setMixed(c, one, one, one)
		}
	}
	return err
}

// commonElement returns the one type that all hold. Bytes go with any that is not reduced.
// With a root, the buffer that every rank has comes first, and decides.
func commonElement(c *call.Call, types []*element.Type) (*element.Type, error) {
	var common *element.Type
	for _, t := range types {
		switch {
		case t == element.Byte && !c.Collective.Reduces():
		case common != nil && t.Signature != common.Signature:
			return nil, differentTypes(common, t)
		case common == nil || t.Size < common.Size:
			common = t
		}
	}
	if common == nil || types[0] == element.Byte && c.Collective.Rooted() {
		return element.Byte, nil
	}
	return common, nil
}

func differentTypes(a, b *element.Type) error {
	if a.Mixed && b.Mixed {
		return call.Invalid("two layouts list different types; give From and Into the same types, in the same order")
	}
	return call.Invalid("the call has %s in one place and %s in another; give From and Into layouts of one type", a, b)
}

// elementOfInbox returns the inbox's type if that can hold what the layouts pick, and else theirs.
func elementOfInbox(c *call.Call, held *element.Type, types []*element.Type) (*element.Type, error) {
	if !slices.ContainsFunc(types, func(t *element.Type) bool {
		return t.Signature != held.Signature && (!t.Mixed || held != element.Byte)
	}) {
		return held, nil
	}
	return commonElement(c, types)
}

// setMixed makes a collective one of bytes, which other ranks may give, and has the engine check these types.
func setMixed(c *call.Call, in, out, scratch []*element.Type) {
	if c.Extra == nil {
		c.Extra = new(call.Extra)
	}
	c.Extra.Picked = &[...][]*element.Type{sched.In: in, sched.Out: out, sched.Scratch: scratch}
	c.Elem = element.Byte
}

// setMixedParts is setMixed for an uneven call, whose parts may each list other types.
func setMixedParts(c *call.Call, src, dst *side, rank int) error {
	var in, out []*element.Type
	if src != nil {
		in = src.types
	}
	if dst != nil {
		out = dst.types
	}
	setMixed(c, in, out, nil)
	if len(in) == 0 || len(out) == 0 {
		return nil
	}
	// What a rank keeps for itself is in no message.
	a, b := in[rank%len(in)], out[rank%len(out)]
	if a != nil && b != nil && a != element.Byte && b != element.Byte && a.Signature != b.Signature {
		return differentTypes(a, b)
	}
	return nil
}

// checkBlocks checks that the blocks of a packed buffer, which go to or come from different ranks, list the same types.
func checkBlocks(c *call.Call, src, dst *side, ranks int) error {
	picked := c.Extras().Picked
	if picked == nil || c.Uneven() {
		return nil
	}
	in, out := c.Collective.Blocks(ranks)
	for i, d := range []*side{src, dst} {
		if blocks := []int{in, out}[i]; d != nil && blocks > 1 && len(*d.buf)%blocks == 0 && !picked[sched.In][0].Repeats(len(*d.buf)/blocks) {
			return call.Invalid("the %d blocks of a layout list different types; repeat one block's layout with Contiguous, or use a V call", blocks)
		}
	}
	return nil
}

// elementOfEmpty returns the type of a call whose layouts are all empty, which must still be that of the other ranks.
func elementOfEmpty(ofSlice *element.Type, sides []*side) *element.Type {
	for _, side := range sides {
		for _, layout := range side.layouts {
			if layout.Typed() && !isIndivisible(ofSlice) {
				return layout.Element()
			}
		}
	}
	return ofSlice
}

func (d *side) findTypes(c *call.Call) error {
	if d.layouts == nil {
		d.types = []*element.Type{c.Elem}
	}
	for _, layout := range d.layouts {
		if err := layout.Err(); err != nil {
			return fmt.Errorf("%w: %s: %w", call.ErrInvalid, d.modifier, err)
		}
		t := layout.Element()
		switch {
		case layout.Size() == 0:
			t = nil
		case t.Mixed && c.Collective.Reduces():
			return call.Invalid("%s: a layout of mixed types cannot be reduced; reduce each type in a call of its own", d.modifier)
		case t.Signature != c.Elem.Signature && isIndivisible(c.Elem):
			return call.Invalid("%s: the layout is not one of %s, which the slice holds; build it on layout.Of[%[2]s]()", d.modifier, c.Elem)
		}
		d.types = append(d.types, t)
	}
	return nil
}

// isIndivisible reports whether a layout of any other type over a slice of t must be a mistake.
func isIndivisible(t *element.Type) bool {
	return t.Number != 0 && t != element.Byte && t.Number != datatype.Complex64 && t.Number != datatype.Complex128
}
