package floatformat

import (
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

type (
	exact     uint16
	brain     uint16
	half      int16
	flushed   uint16
	checked   uint16
	wrapped   struct{ bits brain }
	single    uint32
	double    uint64
	e5m2      uint8
	padded    uint32 // a bfloat16 in its lower half
	bigEndian [2]byte
	int128    [2]uint64
	broken    uint16
	q15       int16
	rawQ15    uint16
	cents     int64
	seconds   int32
	quantized uint8
	percent   uint32
)

func (b brain) Float32() float32 { return math.Float32frombits(uint32(b) << 16) }

func (h *half) Float64() float64 {
	sign, exponent, fraction := math.Copysign(1, float64(*h)), int(*h>>10&31), float64(*h&1023)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 31:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}

func (f flushed) ToFloat32() float32 {
	if f&0x7f80 == 0 {
		return 0
	}
	return brain(f).Float32()
}

func (c checked) Float32() float32 {
	if c&0x7f80 == 0x7f80 {
		panic("not finite")
	}
	return brain(c).Float32()
}

func (p percent) Float64() float64 {
	if p > 100 {
		panic("out of range")
	}
	return float64(p) / 100
}

func (w wrapped) Float32() float32        { return w.bits.Float32() }
func (s single) Float32() float32         { return math.Float32frombits(uint32(s)) }
func (d double) ToFloat64() float64       { return math.Float64frombits(uint64(d)) }
func (e e5m2) Float64() float64           { return new(half(e) << 8).Float64() }
func (p padded) Float32() float32         { return brain(p).Float32() }
func (b bigEndian) Float32() float32      { return (brain(b[0])<<8 | brain(b[1])).Float32() }
func (i int128) Float64() float64         { return float64(i[1])*0x1p64 + float64(i[0]) }
func (e exact) Float64() (float64, error) { return float64(brain(e).Float32()), nil }
func (broken) Float32() float32           { panic("not implemented") }
func (q q15) Float32() float32            { return float32(q) / 32768 }
func (q rawQ15) Float32() float32         { return q15(q).Float32() }
func (c cents) Float32() float32          { return float32(c) / 100 }
func (s seconds) Float64() float64        { return float64(s / 1000) }
func (q quantized) Float32() float32      { return (float32(q) - 100) * 0.03 }

func TestFormatsAreToldByWhatTheirBitsMean(t *testing.T) {
	for want, values := range map[Format][]any{
		BFloat16: {brain(0), exact(0), flushed(0), checked(0), wrapped{}},
		Float16:  {half(0)},
		Float32:  {single(0)},
		Float64:  {double(0)},
		Unknown:  {e5m2(0), padded(0), bigEndian{}, int128{}, broken(0)},
		None:     {time.Second, [2]byte{}, q15(0), rawQ15(0), cents(0), seconds(0), quantized(0), percent(0)},
	} {
		for _, value := range values {
			assert.Equal(t, want, Of(reflect.TypeOf(value)), "%T", value)
		}
	}
}
