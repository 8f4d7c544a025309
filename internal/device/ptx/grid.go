package ptx

// Vector is the bytes that a thread loads or stores at once.
const Vector = 16

const (
	// A block this small can be launched however many registers its threads need.
	threadsPerBlock = 256
	// A multiprocessor holds 4, 6 or 8 such blocks, depending on its generation. This makes whole waves of each.
	blocksPerMultiprocessor = 24
)

// Grid returns the launch dimensions for so many vectors on a device with so many multiprocessors.
// Both are at least 1. Any other one-dimensional grid gives the same result.
func Grid(vectors, multiprocessors int) (blocks, threads int) {
	needed := (vectors-1)/threadsPerBlock + 1
	return max(1, min(needed, multiprocessors*blocksPerMultiprocessor)), threadsPerBlock
}
