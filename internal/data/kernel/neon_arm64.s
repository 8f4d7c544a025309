//go:build !noasm && !race

#include "textflag.h"

// Go's assembler lacks most of these instructions, so all are given as words, under Arm's names.
// Each is "op Vd, Vn, Vm" on 128 bits, with the fields for registers and lanes left zero.
#define ADD   0x4e208400
#define MUL   0x4e209c00
#define SMIN  0x4e206c00
#define SMAX  0x4e206400
#define UMIN  0x6e206c00
#define UMAX  0x6e206400
#define CMGT  0x4e203400 // signed n > m
#define CMHI  0x6e203400 // unsigned n > m
#define FADD  0x4e20d400
#define FMUL  0x6e20dc00
#define FMIN  0x4ea0f400 // As in Go, NaN wins and -0 is below +0.
#define FMAX  0x4e20f400
#define FCMEQ 0x4e20e400
#define AND   0x4e201c00
#define ORR   0x4ea01c00
#define EOR   0x6e201c00
#define ORN   0x4ee01c00 // n | ^m
#define BIT   0x6ea01c00 // d takes the bits of n where m has ones
#define BIF   0x6ee01c00 // d takes the bits of n where m has zeros

// The lanes of integers, and of floats.
#define I8  (0<<22)
#define I16 (1<<22)
#define I32 (2<<22)
#define I64 (3<<22)
#define F32 (0<<22)
#define F64 (1<<22)

// A vector is two registers, which these numbers begin. X comes from a and goes to dst, and Y comes from b.
#define X    0
#define Y    2
#define MASK 4

#define BOTH(op, d, n, m) \
	WORD $((op) | (m)<<16 | (n)<<5 | (d)); \
	WORD $((op) | (m+1)<<16 | (n+1)<<5 | (d+1))

// LOOP is a vectorCombiner. It loads both operands before it stores, so dst may be either. Bytes need no alignment.
#define LOOP(body) \
	MOVD   dst+0(FP), R0; \
	MOVD   a+8(FP), R1; \
	MOVD   b+16(FP), R2; \
	MOVD   vectors+24(FP), R3; \
next: \
	VLD1.P 32(R1), [V0.B16, V1.B16]; \
	VLD1.P 32(R2), [V2.B16, V3.B16]; \
	body; \
	VST1.P [V0.B16, V1.B16], 32(R0); \
	SUBS   $1, R3; \
	BNE    next; \
	RET

#define PLAIN(op) LOOP(BOTH(op, X, X, Y))

// NEON has no minimum or maximum of 64-bit integers.
#define CHOOSE(greater, take) LOOP(BOTH(greater, MASK, X, Y); BOTH(take, X, Y, MASK))

// Only a NaN differs from itself. ORN sets all its bits, which makes it canonical.
#define FLOAT(op, lanes) LOOP(BOTH(op|lanes, X, X, Y); BOTH(FCMEQ|lanes, MASK, X, X); BOTH(ORN, X, X, MASK))

TEXT ·sum8NEON(SB), NOSPLIT, $0-32
	PLAIN(ADD|I8)

TEXT ·sum16NEON(SB), NOSPLIT, $0-32
	PLAIN(ADD|I16)

TEXT ·sum32NEON(SB), NOSPLIT, $0-32
	PLAIN(ADD|I32)

TEXT ·sum64NEON(SB), NOSPLIT, $0-32
	PLAIN(ADD|I64)

TEXT ·prod8NEON(SB), NOSPLIT, $0-32
	PLAIN(MUL|I8)

TEXT ·prod16NEON(SB), NOSPLIT, $0-32
	PLAIN(MUL|I16)

TEXT ·prod32NEON(SB), NOSPLIT, $0-32
	PLAIN(MUL|I32)

TEXT ·minInt8NEON(SB), NOSPLIT, $0-32
	PLAIN(SMIN|I8)

TEXT ·minInt16NEON(SB), NOSPLIT, $0-32
	PLAIN(SMIN|I16)

TEXT ·minInt32NEON(SB), NOSPLIT, $0-32
	PLAIN(SMIN|I32)

TEXT ·minInt64NEON(SB), NOSPLIT, $0-32
	CHOOSE(CMGT|I64, BIT)

TEXT ·minUint8NEON(SB), NOSPLIT, $0-32
	PLAIN(UMIN|I8)

TEXT ·minUint16NEON(SB), NOSPLIT, $0-32
	PLAIN(UMIN|I16)

TEXT ·minUint32NEON(SB), NOSPLIT, $0-32
	PLAIN(UMIN|I32)

TEXT ·minUint64NEON(SB), NOSPLIT, $0-32
	CHOOSE(CMHI|I64, BIT)

TEXT ·maxInt8NEON(SB), NOSPLIT, $0-32
	PLAIN(SMAX|I8)

TEXT ·maxInt16NEON(SB), NOSPLIT, $0-32
	PLAIN(SMAX|I16)

TEXT ·maxInt32NEON(SB), NOSPLIT, $0-32
	PLAIN(SMAX|I32)

TEXT ·maxInt64NEON(SB), NOSPLIT, $0-32
	CHOOSE(CMGT|I64, BIF)

TEXT ·maxUint8NEON(SB), NOSPLIT, $0-32
	PLAIN(UMAX|I8)

TEXT ·maxUint16NEON(SB), NOSPLIT, $0-32
	PLAIN(UMAX|I16)

TEXT ·maxUint32NEON(SB), NOSPLIT, $0-32
	PLAIN(UMAX|I32)

TEXT ·maxUint64NEON(SB), NOSPLIT, $0-32
	CHOOSE(CMHI|I64, BIF)

TEXT ·sumFloat32NEON(SB), NOSPLIT, $0-32
	FLOAT(FADD, F32)

TEXT ·sumFloat64NEON(SB), NOSPLIT, $0-32
	FLOAT(FADD, F64)

TEXT ·prodFloat32NEON(SB), NOSPLIT, $0-32
	FLOAT(FMUL, F32)

TEXT ·prodFloat64NEON(SB), NOSPLIT, $0-32
	FLOAT(FMUL, F64)

TEXT ·minFloat32NEON(SB), NOSPLIT, $0-32
	FLOAT(FMIN, F32)

TEXT ·minFloat64NEON(SB), NOSPLIT, $0-32
	FLOAT(FMIN, F64)

TEXT ·maxFloat32NEON(SB), NOSPLIT, $0-32
	FLOAT(FMAX, F32)

TEXT ·maxFloat64NEON(SB), NOSPLIT, $0-32
	FLOAT(FMAX, F64)

TEXT ·andNEON(SB), NOSPLIT, $0-32
	PLAIN(AND)

TEXT ·orNEON(SB), NOSPLIT, $0-32
	PLAIN(ORR)

TEXT ·xorNEON(SB), NOSPLIT, $0-32
	PLAIN(EOR)
