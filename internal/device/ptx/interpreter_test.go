package ptx

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The kernels would pass for the wrong reason if the interpreter behaved like the processor in these cases.
func TestInterpreterComputesAsTheISASays(t *testing.T) {
	const one, minusZero, infinity, nan = 0x3f800000, 0x80000000, 0x7f800000, 0xffc00001
	for _, c := range []struct {
		opcode string
		x      arguments
		want   uint64
	}{
		{"add.rn.f32", arguments{a: nan, b: one}, 0x7fffffff},
		{"mul.rn.f32", arguments{a: infinity}, 0x7fffffff},
		{"add.rn.f32", arguments{a: 1, b: 1}, 2},
		{"min.f32", arguments{a: nan, b: one}, one},
		{"max.f32", arguments{a: one, b: nan}, one},
		{"max.f32", arguments{a: nan, b: nan}, 0x7fffffff},
		{"min.f32", arguments{b: minusZero}, minusZero},
		{"max.f32", arguments{a: minusZero}, 0},
		{"cvt.f32.f16", arguments{a: 0xfe01}, 0x7fffffff},
		{"cvt.f32.f16", arguments{a: 0x8001}, 0xb3800000},
		{"cvt.rn.f16.f32", arguments{a: nan}, 0x7fff},
		{"cvt.rn.f16.f32", arguments{a: 0x3f801000}, 0x3c00},
		{"cvt.rn.f16.f32", arguments{a: 0x3f803000}, 0x3c02},
		{"cvt.rn.f16.f32", arguments{a: 0x477ff000}, 0x7c00},
		{"bfe.s32", arguments{a: 0x8000, b: 8, c: 8}, 0xffffff80},
		{"bfe.u32", arguments{a: 0x8000, b: 8, c: 8}, 0x80},
		{"bfi.b32", arguments{0x1ab, 0x11223344, 8, 8}, 0x1122ab44},
		{"clz.b32", arguments{}, 32},
		{"div.s32", arguments{a: 0xfffffff9, b: 2}, 0xfffffffd},
	} {
		m := isa[c.opcode]
		assert.Equal(t, c.want, m.compute(c.x)&ones(m.widths[0]), "%s %x", c.opcode, c.x)
	}
}

func TestInterpreterIsStrict(t *testing.T) {
	const start = header + `.visible .entry f(.param .u64 dst, .param .u64 src) {
		.reg .b32 %r;
		.reg .b64 %dst, %src;
		ld.param.u64 %dst, [dst];
		ld.param.u64 %src, [src];
`
	const load, store = "ld.global.v2.b64 {%dst, %dst}, [%src];", "st.global.v2.b64 [%dst], {%src, %src};"
	interpret := func(body string) error {
		p, err := parse(start + body + "}")
		if err != nil {
			return err
		}
		return p.run(newBuffers([][]byte{make([]byte, accessBytes)}), grid{1, 1}, dstAddress, srcAddress)
	}
	require.NoError(t, interpret(store+"\n"+load))
	for body, complaint := range map[string]string{
		"add.f32 %r, %r, %r;":               "unknown instruction",
		"add.u32 %r, %r, 1;":                "read before it is set",
		"add.u32 %r, 1;":                    "wrong number of operands",
		"mov.u32 %r, %dst;":                 "not a declared register of 32 bits",
		"mov.u32 %r, 0x100000000;":          "bad literal",
		"mov.f32 %r, 1;":                    "bad literal",
		"div.u32 %r, 1, 0;":                 "division by zero",
		"bfe.u32 %r, 1, 25, 8;":             "not within its register",
		"bra nowhere;":                      "unknown label",
		"again:\nbra again;":                "does not end",
		"add.u64 %src, %src, 8;\n" + load:   "unaligned",
		"add.u64 %src, %src, 16;\n" + load:  "out of bounds",
		"sub.u64 %dst, %dst, 16;\n" + store: "out of bounds",
		"mov.u64 %src, %dst;\n" + load:      "out of bounds",
		"mov.u64 %dst, %src;\n" + store:     "out of bounds",
		store + "\n" + store:                "out of bounds",
	} {
		assert.ErrorContains(t, interpret(body), complaint, body)
	}
}
