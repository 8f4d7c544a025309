package chart

import (
	"math"
	"strconv"

	"gonum.org/v1/plot"

	"github.com/tutti/tutti/internal/base/units"
)

const maxSizeLabels = 7

func powerOfTwoBelow(x float64) float64 { return math.Exp2(math.Floor(math.Log2(x))) }
func powerOfTwoAbove(x float64) float64 { return math.Exp2(math.Ceil(math.Log2(x))) }

// sizeTicks marks each power of two, and labels as many as have room.
func sizeTicks(least, most float64) []plot.Tick {
	first, last := math.Ilogb(least), math.Ilogb(most)
	stride := (last-first)/maxSizeLabels + 1
	var ticks []plot.Tick
	for power := first; power <= last; power++ {
		tick := plot.Tick{Value: math.Ldexp(1, power)}
		if (power-first)%stride == 0 {
			tick.Label = units.Bytes(tick.Value)
		}
		ticks = append(ticks, tick)
	}
	return ticks
}

// roundBelow and roundAbove go to the next of 1, 2 or 5 times a power of ten.
func roundBelow(x float64) float64 {
	round := roundValuesNear(x)
	for len(round) > 1 && round[1] <= x {
		round = round[1:]
	}
	return round[0]
}

func roundAbove(x float64) float64 {
	round := roundValuesNear(x)
	for len(round) > 1 && round[0] < x {
		round = round[1:]
	}
	return round[0]
}

func roundValuesNear(x float64) []float64 {
	power := decade(x)
	return []float64{decimal(1, power), decimal(2, power), decimal(5, power), decimal(1, power+1)}
}

// decimalTicks labels the powers of ten and, on a short axis, their doubles and halves.
func decimalTicks(least, most float64) []plot.Tick {
	short := most/least <= 1000
	var ticks []plot.Tick
	for power := decade(least) - 1; power <= decade(most)+1; power++ {
		for digit := 1; digit <= 9; digit++ {
			tick := plot.Tick{Value: decimal(digit, power)}
			if digit == 1 || short && (digit == 2 || digit == 5) {
				tick.Label = strconv.FormatFloat(tick.Value, 'f', -1, 64)
			}
			if least <= tick.Value && tick.Value <= most {
				ticks = append(ticks, tick)
			}
		}
	}
	return ticks
}

func decade(x float64) int { return int(math.Floor(math.Log10(x))) }

// decimal divides for a negative power, which gives the number that prints shortest.
func decimal(digit, power int) float64 {
	if power < 0 {
		return float64(digit) / math.Pow10(-power)
	}
	return float64(digit) * math.Pow10(power)
}
