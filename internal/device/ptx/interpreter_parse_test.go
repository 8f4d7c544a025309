package ptx

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A program is one parsed entry. Registers, parameters and literals all have slots.
type program struct {
	name       string
	parameters []int
	slots      []slot
	names      map[string]int
	labels     map[string]int
	code       []instruction
}

type slot struct {
	name  string
	bits  int
	value uint64
	set   bool
}

type instruction struct {
	text    string
	guard   int // a slot, or unguarded
	execute func(*thread)
}

const unguarded = -1

// A fault is raised by panic, and returned as an error by parse and runThread.
type fault struct{ error }

func faultf(format string, a ...any) fault { return fault{fmt.Errorf(format, a...)} }

func catchFault(err *error, where func() string) {
	switch r := recover().(type) {
	case nil:
	case fault:
		*err = fmt.Errorf("%s: %w", where(), r.error)
	default:
		panic(r)
	}
}

var (
	modulePattern = regexp.MustCompile(
		`(?s)^\.version 7\.0\s+\.target sm_75\s+\.address_size 64\s+\.visible \.entry (\w+)\(([^)]*)\)\s*\{(.*)\}\s*$`)
	statementPattern = regexp.MustCompile(`^(?:@(%\w+) )?([\w.]+)(?: (.+))?;$`)
	registerPattern  = regexp.MustCompile(`^(%\w+)(?:<(\d+)>)?$`)
	loadPattern      = regexp.MustCompile(`^\{(.+)\}, \[(%\w+)\]$`)
	storePattern     = regexp.MustCompile(`^\[(%\w+)\], \{(.+)\}$`)

	registerBits     = map[string]int{".pred": predicate, ".b16": 16, ".b32": 32, ".b64": 64, ".f64": 64}
	specialRegisters = []string{"%tid.x", "%ntid.x", "%ctaid.x", "%nctaid.x"}
)

// parse reads a module of one entry, with one statement or label on each line.
func parse(source string) (_ *program, err error) {
	module := modulePattern.FindStringSubmatch(source)
	if module == nil {
		return nil, errors.New("not a module of one entry, in ISA 7.0 for sm_75")
	}
	line := module[2]
	defer catchFault(&err, func() string { return line })
	p := &program{name: module[1], names: map[string]int{}, labels: map[string]int{}}
	for _, name := range specialRegisters {
		p.declare(name, 32)
	}
	for parameter := range strings.SplitSeq(module[2], ", ") {
		name, ok := strings.CutPrefix(parameter, ".param .u64 ")
		if !ok {
			panic(faultf("unknown parameter %q", parameter))
		}
		p.parameters = append(p.parameters, p.declare("["+name+"]", 64))
	}
	for line = range strings.Lines(strings.TrimSpace(module[3])) {
		line = strings.TrimSpace(line)
		p.parseLine(line)
	}
	return p, nil
}

func match(pattern *regexp.Regexp, text string) []string {
	groups := pattern.FindStringSubmatch(text)
	if groups == nil {
		panic(faultf("cannot parse %q", text))
	}
	return groups[1:]
}

func (p *program) parseLine(line string) {
	if label, ok := strings.CutSuffix(line, ":"); ok {
		p.labels[label] = len(p.code)
		return
	}
	parts := match(statementPattern, line)
	guard, opcode, operands := parts[0], parts[1], parts[2]
	if opcode == ".reg" {
		p.declareRegisters(operands)
		return
	}
	in := instruction{line, unguarded, p.compile(opcode, operands)}
	if guard != "" {
		in.guard = p.register(guard, predicate)
	}
	p.code = append(p.code, in)
}

func (p *program) declare(name string, bits int) int {
	if _, ok := p.names[name]; ok {
		panic(faultf("%s is declared twice", name))
	}
	p.names[name] = len(p.slots)
	p.slots = append(p.slots, slot{name: name, bits: bits})
	return p.names[name]
}

func (p *program) declareRegisters(declaration string) {
	typ, list, _ := strings.Cut(declaration, " ")
	bits, ok := registerBits[typ]
	if !ok {
		panic(faultf("unknown type %s", typ))
	}
	for item := range strings.SplitSeq(list, ", ") {
		parts := match(registerPattern, item)
		count, err := strconv.Atoi(parts[1])
		if err != nil {
			p.declare(parts[0], bits)
		}
		for i := range count {
			p.declare(parts[0]+strconv.Itoa(i), bits)
		}
	}
}

func (p *program) register(name string, bits int) int {
	at, ok := p.names[name]
	if !ok || p.slots[at].bits != bits {
		panic(faultf("%s is not a declared register of %d bits", name, bits))
	}
	return at
}

// source returns the slot of a register or a literal. Only float instructions take float literals, and only those.
func (p *program) source(text string, bits int, isFloat bool) int {
	if strings.HasPrefix(text, "%") {
		return p.register(text, bits)
	}
	digits, floatLiteral := strings.CutPrefix(text, "0f")
	if floatLiteral {
		digits = "0x" + digits
	}
	value, err := strconv.ParseInt(digits, 0, 64)
	fits := uint64(value) <= ones(bits) || value == signExtend(uint64(value), bits)
	if err != nil || !fits || floatLiteral != isFloat || floatLiteral && (bits != 32 || len(text) != len("0f")+8) {
		panic(faultf("bad literal %s", text))
	}
	p.slots = append(p.slots, slot{text, bits, uint64(value) & ones(bits), true})
	return len(p.slots) - 1
}

func (p *program) compile(opcode, operands string) func(*thread) {
	switch opcode {
	case "ret":
		return func(t *thread) { t.next = len(p.code) }
	case "bra":
		return func(t *thread) { t.jump(operands) }
	case "ld.param.u64":
		register, parameter, _ := strings.Cut(operands, ", ")
		to, from := p.register(register, 64), p.register(parameter, 64)
		if !slices.Contains(p.parameters, from) {
			panic(faultf("%s is not a parameter", parameter))
		}
		return func(t *thread) { t.write(to, t.read(from)) }
	case "ld.global.v4.b32", "ld.global.v2.b64":
		parts := match(loadPattern, operands)
		words, address := p.vector(opcode, parts[0]), p.register(parts[1], 64)
		return func(t *thread) { t.load(words, address) }
	case "st.global.v4.b32", "st.global.v2.b64":
		parts := match(storePattern, operands)
		address, words := p.register(parts[0], 64), p.vector(opcode, parts[1])
		return func(t *thread) { t.store(address, words) }
	}
	return p.compileComputation(opcode, strings.Split(operands, ", "))
}

func (p *program) vector(opcode, list string) (words []int) {
	bits := registerBits[opcode[strings.LastIndex(opcode, "."):]]
	for name := range strings.SplitSeq(list, ", ") {
		words = append(words, p.register(name, bits))
	}
	if len(words)*bits != 8*accessBytes {
		panic(faultf("wrong number of operands"))
	}
	return words
}

func (p *program) compileComputation(opcode string, operands []string) func(*thread) {
	m, ok := isa[opcode]
	if !ok {
		panic(faultf("unknown instruction"))
	}
	if len(operands) != len(m.widths) {
		panic(faultf("wrong number of operands"))
	}
	to, zero := p.register(operands[0], m.widths[0]), p.source("0", 64, false)
	from := [...]int{zero, zero, zero, zero}
	for i, operand := range operands[1:] {
		from[i] = p.source(operand, m.widths[i+1], strings.HasPrefix(opcode[strings.LastIndex(opcode, "."):], ".f"))
	}
	return func(t *thread) {
		t.write(to, m.compute(arguments{t.read(from[0]), t.read(from[1]), t.read(from[2]), t.read(from[3])}))
	}
}
