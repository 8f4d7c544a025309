package algo

import "math"

// Flat is the tree of one level: the root talks to every other rank. It takes p-1 rounds, in each of which the root
// moves n, or n/p in a gather or scatter. Allreduce and barrier go up the tree and down again.
var Flat = define("flat", knomialMethods(math.MaxInt))
