package report

import (
	"fmt"
	"math"
	"strconv"
)

// maxGroups is how many rows or columns a picture gives to ranks.
const maxGroups = 256

// A tick is a label at a distance along an axis.
type tick struct {
	At    pixels
	Label string
}

type pixels float64

func (p pixels) String() string {
	return strconv.FormatFloat(math.Round(float64(p)*100)/100, 'f', -1, 64)
}

// A rankAxis gives each rank a place, or in a large job each group of consecutive ranks.
type rankAxis struct{ Ranks, PerGroup, Groups int }

func newRankAxis(ranks int) rankAxis {
	perGroup := (ranks + maxGroups - 1) / maxGroups
	return rankAxis{ranks, perGroup, (ranks + perGroup - 1) / perGroup}
}

func (a rankAxis) name(group int) string {
	first := group * a.PerGroup
	if last := min(first+a.PerGroup, a.Ranks) - 1; last > first {
		return fmt.Sprintf("ranks %d-%d", first, last)
	}
	return fmt.Sprint("rank ", first)
}

// ticks labels every 2ⁿth group with its first rank, for the least n that leaves room.
func (a rankAxis) ticks(length pixels) (ticks []tick) {
	room, width := pixels(8*len(strconv.Itoa(a.Ranks-1))+6), length/pixels(a.Groups)
	stride := 1
	for pixels(stride)*width < room {
		stride *= 2
	}
	for group := 0; group < a.Groups; group += stride {
		ticks = append(ticks, tick{(pixels(group) + 0.5) * width, strconv.Itoa(group * a.PerGroup)})
	}
	return ticks
}

// roundStep returns 1, 2 or 5 times a power of ten, of which five or fewer reach most.
func roundStep(most float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, step := range []float64{power, 2 * power, 5 * power} {
			if 5*step >= most {
				return step
			}
		}
	}
}
