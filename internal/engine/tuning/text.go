package tuning

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/tutti/tutti/algo"
	"github.com/tutti/tutti/internal/base/plaintext"
	"github.com/tutti/tutti/internal/base/units"
	"github.com/tutti/tutti/internal/sched"
)

const (
	magic     = "tutti tuning"
	version   = 1
	firstLine = magic + " 1"
	lastLine  = "end"

	noLimitWord = "max" // a size of NoLimit
)

// Parse returns the table in the contents of a file. Its errors begin with the name and the line.
func Parse(name string, data []byte) (*Table, error) {
	p := parser{shapeLines: map[Shape]int{}}
	for line := range strings.Lines(plaintext.Decode(data)) {
		p.line++
		if err := p.take(line); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, p.line, err)
		}
	}
	switch {
	case !p.begun:
		return nil, fmt.Errorf("%s:%d: the file is empty; make one with 'tutti tune'", name, max(p.line, 1))
	case !p.ended:
		return nil, fmt.Errorf("%s:%d: the file stops here, so it may be cut short; copy it again or, if it is whole, add the last line %q",
			name, p.line, lastLine)
	}
	p.table.Last.Above = append(p.table.Last.Above, p.above...)
	return &p.table, nil
}

type parser struct {
	table        Table
	line         int
	above        []string // comment lines that belong to the next line with content
	begun, ended bool
	shapeLines   map[Shape]int
}

func (p *parser) take(line string) error {
	comments := Comments{Above: p.above}
	if i := strings.IndexByte(line, '#'); i >= 0 {
		// The launcher passes the text in a variable, which cannot hold a NUL.
		line, comments.Beside = line[:i], strings.TrimSpace(strings.ReplaceAll(line[i:], "\x00", ""))
	}
	line = strings.TrimSpace(line)
	if line == "" {
		if comments.Beside != "" {
			p.above = append(p.above, comments.Beside)
		}
		return nil
	}
	p.above = nil
	switch {
	case !p.begun:
		p.begun, p.table.First = true, comments
		return checkVersion(line)
	case p.ended:
		return fmt.Errorf("there is more after %q; move that to the last line", lastLine)
	case strings.EqualFold(line, lastLine):
		p.ended, p.table.Last = true, comments
		return nil
	case line[0] == '[':
		return p.takeShape(line, comments)
	case len(p.table.Sections) == 0:
		return errors.New("a rule comes before any shape; put a line such as " + likeShape + " above it")
	}
	rule, err := parseRule(strings.Fields(line))
	rule.Comments = comments
	section := &p.table.Sections[len(p.table.Sections)-1]
	section.Rules = append(section.Rules, rule)
	return err
}

func checkVersion(line string) error {
	number, ours := strings.CutPrefix(strings.ToLower(strings.Join(strings.Fields(line), " ")), magic+" ")
	switch n, err := strconv.Atoi(number); {
	case !ours || err != nil || n < 1:
		return fmt.Errorf("this is no tuning file, which begins with %q; name one that 'tutti tune' wrote", firstLine)
	case n > version:
		return fmt.Errorf("the file is of version %d, and this tutti reads up to version %d; upgrade tutti, or tune again with this one", n, version)
	}
	return nil
}

func (p *parser) takeShape(line string, comments Comments) error {
	shape, err := ParseShape(line)
	if err != nil {
		return err
	}
	if first := p.shapeLines[shape]; first > 0 {
		return fmt.Errorf("line %d has the shape %s already; join the two sections, or remove one", first, shape)
	}
	p.shapeLines[shape] = p.line
	p.table.Sections = append(p.table.Sections, Section{Shape: shape, Comments: comments})
	return nil
}

func parseRule(fields []string) (r Rule, err error) {
	if len(fields) < 4 {
		return r, fmt.Errorf("a rule has 4 columns, and this has %d; give the collective, from, below and the algorithm, as in \"allreduce 0 64K ring\"", len(fields))
	}
	if r.Operation, err = ParseOperation(fields[0]); err != nil {
		return r, err
	}
	if r.From, err = parseSize("from", fields[1]); err != nil {
		return r, err
	}
	if r.Below, err = parseSize("below", fields[2]); err != nil {
		return r, err
	}
	switch {
	case r.From >= r.Below:
		return r, fmt.Errorf("no block is from %s and below %s; give the smaller size first", fields[1], fields[2])
	case r.From > 0 && !r.Operation.Sized():
		return r, fmt.Errorf("%s has no size that all ranks know, so this rule would never apply; give it the range 0 %s", r.Operation, noLimitWord)
	}
	a, err := algo.Parse(strings.Join(fields[3:], " "))
	if err != nil {
		return r, err
	}
	r.Algorithm = sched.Algorithm(a)
	if r.Algorithm.Forced() && !r.Algorithm.Does(sched.Query{Collective: r.Operation.Collective, Uneven: r.Operation.Uneven}) {
		return r, fmt.Errorf("algorithm %s has no %s; choose from %v", a, r.Operation, algo.For(r.Operation.String()))
	}
	return r, nil
}

func parseSize(column, text string) (int, error) {
	if strings.EqualFold(text, noLimitWord) {
		return NoLimit, nil
	}
	n, ok := units.Parse(text)
	if !ok || n > NoLimit {
		return 0, fmt.Errorf("%s is %.40q; give a whole number of bytes such as 0, 512, 64K or 16M, or %s for no limit", column, text, noLimitWord)
	}
	return int(n), nil
}

// Text returns the contents of the table's file.
func (t *Table) Text() []byte {
	t = cmp.Or(t, &Table{})
	var text bytes.Buffer
	t.First.write(&text, firstLine)
	for _, s := range t.Sections {
		text.WriteByte('\n')
		s.write(&text, s.Shape.String())
		for _, r := range s.Rules {
			r.write(&text, fmt.Sprintf("%-14s %6s %6s  %-32s", r.Operation, FormatSize(r.From), FormatSize(r.Below), r.Algorithm))
		}
	}
	text.WriteByte('\n')
	t.Last.write(&text, lastLine)
	return text.Bytes()
}

func (c Comments) write(text *bytes.Buffer, line string) {
	for _, comment := range c.Above {
		fmt.Fprintln(text, comment)
	}
	fmt.Fprintln(text, strings.TrimSpace(line+"  "+c.Beside))
}

// FormatSize returns a number of bytes as a file has it.
func FormatSize(n int) string {
	if n == NoLimit {
		return noLimitWord
	}
	return units.Compact(int64(n))
}
