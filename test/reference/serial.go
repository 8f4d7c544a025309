package reference

import (
	"strings"

	"github.com/tutti/tutti/op"
)

// blocks returns the lengths of the blocks of a rank's dst and src. A buffer that the rank lacks has none.
func (k Case) blocks(rank, ranks int) (dst, src []int) {
	to, from := make([]int, ranks), make([]int, ranks)
	for other := range ranks {
		to[other], from[other] = k.length(rank, other), k.length(other, rank)
	}
	dst, src = from[rank:][:1], to[rank:][:1]
	switch k.even() {
	case "allgather", "gather":
		dst = from
	case "reducescatter", "scatter":
		src = to
	case "alltoall":
		dst, src = from, to
	case "barrier":
		return nil, nil
	}
	if rank != k.Root {
		switch k.even() {
		case "reduce", "gather":
			dst = nil
		case "scatter":
			src = nil
		}
	}
	return dst, src
}

// even returns the collective, or the one of which it is the V form.
func (k Case) even() string {
	if k.Collective == "sendrecv" {
		return k.Collective
	}
	return strings.TrimSuffix(k.Collective, "v")
}

// length returns how many elements one rank has for another.
func (k Case) length(from, to int) int {
	var part int
	switch k.Collective {
	case "gatherv", "allgatherv":
		part = from
	case "scatterv", "reducescatterv":
		part = to
	case "alltoallv":
		part = from + to
		if !k.InPlace {
			part += from
		}
	}
	if k.Collective == k.even() {
		return k.Count
	}
	return [...]int{k.Count, 0, (k.Count + 2) / 3}[(part+k.Salt)%3]
}

// input fills buf with a block of a rank's src. It uses the whole range, so sums wrap and a mean must not.
func (k Case) input(buf []int32, rank, block int) {
	for i := range buf {
		buf[i] = k.element(rank, block*k.Count+i)
	}
}

func (k *Case) element(rank, i int) int32 {
	x := uint32(i+1)*2654435761 + uint32(rank+1)*uint32(i|1)*40503 + uint32(k.Salt+rank)*2246822519
	return int32(x | 1) // odd, so that a product never decays to zero
}

// output fills buf with a block of a rank's dst.
func (k Case) output(buf []int32, rank, ranks, block int) {
	switch k.even() {
	case "allreduce", "reduce":
		k.reduce(buf, ranks, 0)
	case "reducescatter":
		k.reduce(buf, ranks, rank)
	case "scan":
		k.reduce(buf, rank+1, 0)
	case "exscan":
		k.reduce(buf, rank, 0)
	case "broadcast":
		k.input(buf, k.Root, 0)
	case "allgather", "gather":
		k.input(buf, block, 0)
	case "scatter":
		k.input(buf, k.Root, rank)
	case "alltoall":
		k.input(buf, block, rank)
	case "sendrecv":
		k.input(buf, (rank+ranks-1)%ranks, 0)
	}
}

// reduce fills buf with the combination of a block of the first ranks, if there are any.
func (k Case) reduce(buf []int32, ranks, block int) {
	prod, least, most, mean := k.Op == op.Prod, k.Op == op.Min, k.Op == op.Max, k.Op == op.Avg
	for i := 0; i < len(buf) && ranks > 0; i++ {
		result := int64(k.element(0, block*k.Count+i))
		for rank := 1; rank < ranks; rank++ {
			switch x := int64(k.element(rank, block*k.Count+i)); {
			case prod:
				result *= x
			case least:
				result = min(result, x)
			case most:
				result = max(result, x)
			default:
				result += x
			}
		}
		if mean {
			result /= int64(ranks)
		}
		buf[i] = int32(result)
	}
}
