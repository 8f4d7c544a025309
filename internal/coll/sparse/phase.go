package sparse

import "github.com/tutti/tutti/internal/engine/call"

// A phase is one of the log_r p in which ranks talk round the ring, at the distances that are one digit in radix r.
// After all of them, every rank has heard from every other, through those between.
type phase struct {
	rank, size  int
	radix, unit int
}

func firstPhase(t call.Task, radix int) phase {
	return phase{rank: t.Group().Rank, size: t.Group().Size, radix: max(min(radix, t.Group().Size), 2), unit: 1}
}

func (f *phase) advance() { f.unit = f.nextUnit() }

// nextUnit stops at the number of ranks, so that it cannot overflow.
func (f *phase) nextUnit() int {
	if f.radix > f.size/f.unit {
		return f.size
	}
	return f.unit * f.radix
}

func (f *phase) isPastLast() bool { return f.unit >= f.size }

func (f *phase) isLast() bool { return f.nextUnit() >= f.size }

// hops returns how many ranks this one sends to in the phase, and hears from. Hop i is i+1 units long.
func (f *phase) hops() int { return min(f.radix-1, (f.size-1)/f.unit) }

func (f *phase) ahead(hop int) int { return (f.rank + (hop+1)*f.unit) % f.size }

func (f *phase) behind(hop int) int { return (f.rank + f.size - (hop+1)*f.unit) % f.size }

// hopToward returns the hop that a message for a rank takes in this phase, or -1 if it stays.
func (f *phase) hopToward(to int) int { return (to+f.size-f.rank)%f.size/f.unit%f.radix - 1 }
