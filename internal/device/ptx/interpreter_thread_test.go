package ptx

import (
	"fmt"
	"slices"
)

const (
	accessBytes = 16
	// stepLimit is twice what the longest of the tests' threads needs.
	stepLimit = 1 << 23
)

// memory is what a kernel may touch. Its methods return accessBytes bytes, or nil where the access is not allowed.
type memory interface {
	readable(address uint64) []byte
	writable(address uint64) []byte
}

type grid struct{ blocks, threads int }

type thread struct {
	program *program
	memory  memory
	slots   []slot
	next    int
}

// run runs the threads of g one after another, which is a valid schedule for kernels that never wait.
func (p *program) run(m memory, g grid, parameters ...uint64) error {
	for block := range g.blocks {
		for id := range g.threads {
			if err := p.runThread(m, g, block, id, parameters...); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *program) runThread(m memory, g grid, block, id int, parameters ...uint64) (err error) {
	if len(parameters) != len(p.parameters) {
		return fmt.Errorf("%s takes %d parameters", p.name, len(p.parameters))
	}
	t := &thread{program: p, memory: m, slots: slices.Clone(p.slots)}
	for i, value := range []int{id, g.threads, block, g.blocks} {
		t.write(p.names[specialRegisters[i]], uint64(value))
	}
	for i, value := range parameters {
		t.write(p.parameters[i], value)
	}
	var in *instruction
	defer catchFault(&err, func() string { return in.text })
	for steps := 0; t.next < len(p.code); steps++ {
		in = &p.code[t.next]
		if steps == stepLimit {
			panic(faultf("the thread does not end"))
		}
		t.next++
		if in.guard == unguarded || t.read(in.guard) == 1 {
			in.execute(t)
		}
	}
	return nil
}

type unsetError string

func (name unsetError) Error() string { return string(name) + " is read before it is set" }

func (t *thread) read(at int) uint64 {
	s := &t.slots[at]
	if !s.set {
		panic(fault{unsetError(s.name)})
	}
	return s.value
}

func (t *thread) write(at int, value uint64) {
	s := &t.slots[at]
	s.value, s.set = value&ones(s.bits), true
}

func (t *thread) jump(label string) {
	target, ok := t.program.labels[label]
	if !ok {
		panic(faultf("unknown label"))
	}
	t.next = target
}

func (t *thread) access(register int, find func(uint64) []byte) []byte {
	address := t.read(register)
	if address%accessBytes != 0 {
		panic(faultf("%#x is unaligned", address))
	}
	data := find(address)
	if data == nil {
		panic(faultf("%#x is out of bounds", address))
	}
	return data
}

func (t *thread) load(words []int, address int) {
	data, size := t.access(address, t.memory.readable), accessBytes/len(words)
	for i, word := range words {
		t.write(word, getLittleEndian(data[i*size:][:size]))
	}
}

func (t *thread) store(address int, words []int) {
	data, size := t.access(address, t.memory.writable), accessBytes/len(words)
	for i, word := range words {
		putLittleEndian(data[i*size:][:size], t.read(word))
	}
}

func getLittleEndian(data []byte) (x uint64) {
	for i, b := range data {
		x |= uint64(b) << (8 * i)
	}
	return x
}

func putLittleEndian(data []byte, x uint64) {
	for i := range data {
		data[i] = byte(x >> (8 * i))
	}
}
