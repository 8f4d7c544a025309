// Conversions of 16-bit floats. They round to nearest even, and write NaN with every bit set.
#pragma once

#include <math.h>
#include <stdint.h>

union single {
	float value;
	uint32_t bits;
};

static inline uint32_t shift_to_nearest_even(uint32_t bits, int by) { return (bits + (1u << (by - 1)) - 1 + (bits >> by & 1)) >> by; }

static inline float from_bfloat16(uint16_t h) { return (union single){.bits = (uint32_t)h << 16}.value; }

static inline uint16_t to_bfloat16(float f) { return isnan(f) ? 0xffff : shift_to_nearest_even((union single){f}.bits, 16); }

enum { REBIAS = (127 - 15) << 23 };

static inline float from_float16(uint16_t h) {
	uint32_t magnitude = h & 0x7fff;
	float f = magnitude > 0x7c00    ? NAN
	          : magnitude == 0x7c00 ? INFINITY
	          : magnitude < 0x400   ? magnitude * 0x1p-24f
	                                : (union single){.bits = (magnitude << 13) + REBIAS}.value;
	return h >> 15 ? -f : f;
}

static inline uint16_t to_float16(float f) {
	if (isnan(f)) return 0xffff;
	uint16_t sign = signbit(f) ? 0x8000 : 0;
	f = fabsf(f);
	if (f >= 65520) return sign | 0x7c00;
	if (f < 0x1p-14f) return sign | (uint16_t)rintf(f * 0x1p24f);
	return sign | shift_to_nearest_even((union single){f}.bits - REBIAS, 13);
}
