// Combines sources from left to right, to the same bits as internal/data/kernel.
#include "../fake.h"
#include "half.h"

#define AT(T, f, rank, i) (((const T *)((f).src + (rank) * (f).stride))[i])

size_t fake_size_of(enum type type) { return (const size_t[]){1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16}[type]; }

// Every integer, and any total of them, fits in 128 bits.
static inline __int128 combine_integers(enum op op, __int128 a, __int128 b) {
	switch (op) {
	case PROD: return (uint64_t)a * (uint64_t)b;
	case MIN: case LAX_MIN: return a < b ? a : b;
	case MAX: case LAX_MAX: return a > b ? a : b;
	case AND: return a & b;
	case OR: return a | b;
	case XOR: return a ^ b;
	case LAND: return a && b;
	case LOR: return a || b;
	case LXOR: return !a != !b;
	default: return a + b;
	}
}

#define FOLD_INTEGERS(T) \
	for (size_t i = 0; i < f.bytes / sizeof(T); i++) { \
		__int128 total = AT(T, f, 0, i); \
		for (size_t r = 1; r < f.ranks; r++) total = combine_integers(f.op, total, AT(T, f, r, i)); \
		if (f.op == AVG) total /= (__int128)f.ranks; \
		((T *)f.dst)[i] = f.op >= LAND && f.op <= LXOR ? total != 0 : total; \
	}

// A double has over twice the digits of a float, so rounding its sum, product or quotient again gives the float's own.
static inline double combine_floats(enum op op, double a, double b) {
	switch (op) {
	case PROD: case WIDEPROD: return a * b;
	case MIN: return isnan(a) || a < b || (a == b && signbit(a)) ? a : b;
	case MAX: return isnan(a) || a > b || (a == b && !signbit(a)) ? a : b;
	case LAX_MIN: return isnan(b) || a < b ? a : b;
	case LAX_MAX: return isnan(b) || a > b ? a : b;
	default: return a + b;
	}
}

static inline float canonical_float(float x) { return isnan(x) ? (union single){.bits = ~0u}.value : x; }

static inline double canonical_double(double x) {
	if (isnan(x)) memset(&x, 0xff, sizeof x);
	return x;
}

// A mean is summed at this scale, which keeps the total finite.
static double scale_of(struct fold f) {
	double scale = 1;
	while (f.op == AVG && scale * f.ranks > 1) scale /= 2;
	return scale;
}

// Elements are stored as T and carried as W. A finite mean is at most limit.
#define FOLD_FLOATS(T, W, widen, narrow, limit) \
	for (size_t i = 0; i < f.bytes / sizeof(T); i++) { \
		W total = widen(AT(T, f, 0, i)) * scale; \
		for (size_t r = 1; r < f.ranks; r++) { \
			total = combine_floats(f.op, total, (W)(widen(AT(T, f, r, i)) * scale)); \
			if (sizeof(T) < sizeof(W) && !wide) total = widen(narrow(total)); \
		} \
		if (f.op == AVG) { \
			total /= (W)(f.ranks * scale); \
			if (isfinite(total) && fabs(total) > limit) total = copysign(limit, total); \
		} \
		((T *)f.dst)[i] = narrow(total); \
	}

#define MULTIPLY_COMPLEX(T, canonical) \
	for (size_t i = 0; i < f.bytes / sizeof(T); i += 2) { \
		double real = AT(T, f, 0, i), imaginary = AT(T, f, 0, i + 1); \
		for (size_t r = 1; r < f.ranks; r++) { \
			double x = AT(T, f, r, i), y = AT(T, f, r, i + 1); \
			T next_real = real * x - imaginary * y, next_imaginary = real * y + imaginary * x; \
			real = next_real; \
			imaginary = next_imaginary; \
		} \
		((T *)f.dst)[i] = canonical(real); \
		((T *)f.dst)[i + 1] = canonical(imaginary); \
	}

void fake_fold(struct fold f) {
	bool wide = f.op == AVG || f.op == WIDESUM || f.op == WIDEPROD;
	if (f.bytes == 0) return;
	if (f.ranks == 1 && f.type >= F16 && !wide) { // Nothing is computed, so a NaN keeps its bits.
		memmove(f.dst, f.src, f.bytes);
		return;
	}
	double scale = scale_of(f);
	if (f.type >= C64 && f.op != PROD) f.type = f.type == C64 ? F32 : F64;
	switch (f.type) {
	case I8: FOLD_INTEGERS(int8_t) break;
	case I16: FOLD_INTEGERS(int16_t) break;
	case I32: FOLD_INTEGERS(int32_t) break;
	case I64: FOLD_INTEGERS(int64_t) break;
	case U8: FOLD_INTEGERS(uint8_t) break;
	case U16: FOLD_INTEGERS(uint16_t) break;
	case U32: FOLD_INTEGERS(uint32_t) break;
	case U64: FOLD_INTEGERS(uint64_t) break;
	case F16: FOLD_FLOATS(uint16_t, float, from_float16, to_float16, 65504) break;
	case BF16: FOLD_FLOATS(uint16_t, float, from_bfloat16, to_bfloat16, INFINITY) break;
	case F32: FOLD_FLOATS(float, float, (float), canonical_float, INFINITY) break;
	case F64: FOLD_FLOATS(double, double, (double), canonical_double, INFINITY) break;
	case C64: MULTIPLY_COMPLEX(float, canonical_float) break;
	case C128: MULTIPLY_COMPLEX(double, canonical_double) break;
	}
}
