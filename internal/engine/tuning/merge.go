package tuning

import "slices"

// over returns base with t's rules in place of those for the same calls.
func (t *Table) over(base *Table) *Table {
	return base.merge(t, func(rules []Rule, r Rule) []Rule {
		// Keep the comments above a rule that is replaced, since they may be about the rules that follow too.
		for _, old := range rules {
			if old.Operation == r.Operation && r.From <= old.From && old.Below <= r.Below {
				r.Above = slices.Concat(r.Above, old.Above)
			}
		}
		alike := func(other Rule) bool { return other.Operation == r.Operation }
		left := subtract(rules, r)
		if first := slices.IndexFunc(rules, alike); first >= 0 && !slices.ContainsFunc(left, alike) {
			return slices.Insert(left, first, r)
		}
		return insert(left, r)
	})
}

// under returns top, with t's rules added for the calls that top has no rule for.
func (t *Table) under(top *Table) *Table {
	rest := t.clone()
	for i, s := range rest.Sections {
		for _, r := range top.rulesFor(s.Shape) {
			rest.Sections[i].Rules = subtract(rest.Sections[i].Rules, r)
		}
	}
	return top.merge(rest, insert)
}

// merge returns a copy of t with other's sections. Where both have a shape, add decides where each of other's rules goes.
func (t *Table) merge(other *Table, add func([]Rule, Rule) []Rule) *Table {
	merged := t.clone()
	for _, s := range other.clone().Sections {
		i := slices.Index(merged.Shapes(), s.Shape)
		if i < 0 {
			merged.Sections = append(merged.Sections, s)
			continue
		}
		for _, r := range s.Rules {
			merged.Sections[i].Rules = add(merged.Sections[i].Rules, r)
		}
	}
	return merged
}

func (t *Table) clone() *Table {
	if t == nil {
		return &Table{}
	}
	c := *t
	c.Sections = slices.Clone(t.Sections)
	for i := range c.Sections {
		c.Sections[i].Rules = slices.Clone(c.Sections[i].Rules)
	}
	return &c
}

// subtract returns rules without the sizes that hole covers. A rule may be shortened, split in two or dropped.
func subtract(rules []Rule, hole Rule) []Rule {
	var left []Rule
	for _, r := range rules {
		if r.Operation != hole.Operation || r.Below <= hole.From || hole.Below <= r.From {
			left = append(left, r)
			continue
		}
		if lower := r; r.From < hole.From {
			lower.Below, r.Above = hole.From, nil
			left = append(left, lower)
		}
		if hole.Below < r.Below {
			r.From = hole.Below
			left = append(left, r)
		}
	}
	return left
}

// insert puts r among the rules of its operation by size, and after any that it overlaps.
func insert(rules []Rule, r Rule) []Rule {
	place := len(rules)
	for i, other := range slices.Backward(rules) {
		if other.Operation != r.Operation {
			continue
		}
		if other.From < r.Below {
			return slices.Insert(rules, i+1, r)
		}
		place = i
	}
	return slices.Insert(rules, place, r)
}
