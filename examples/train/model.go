package main

import (
	"math"
	"math/rand/v2"
)

// A sample is a point on one of two interleaved spirals.
type sample struct {
	x, y  float64
	class float64 // 0 or 1
}

// spiral returns sample i, which is the same whichever rank asks.
func spiral(i int) sample {
	random := rand.New(rand.NewPCG(1, uint64(i)))
	class, radius := float64(i%2), 0.2+1.8*random.Float64()
	angle := math.Pi*(radius+class) + 0.2*random.NormFloat64()
	return sample{x: radius * math.Cos(angle), y: radius * math.Sin(angle), class: class}
}

const (
	hidden  = 32
	weights = 4*hidden + 1
)

// A network has one hidden layer. Each unit has four weights (x, y, bias, output), and the output's bias comes last.
type network []float64

func (n network) randomize() {
	random := rand.New(rand.NewPCG(2, 0))
	for i := range n {
		n[i] = random.NormFloat64() / 2
	}
}

// learn returns the cross-entropy loss on s, and adds its derivative to gradient.
func (n network) learn(s sample, gradient network) float64 {
	var active [hidden]float64
	logit := n[weights-1]
	for h := range hidden {
		w := n[4*h:]
		active[h] = math.Tanh(w[0]*s.x + w[1]*s.y + w[2])
		logit += w[3] * active[h]
	}
	miss := 1/(1+math.Exp(-logit)) - s.class
	gradient[weights-1] += miss
	for h, a := range active {
		g, back := gradient[4*h:], miss*n[4*h+3]*(1-a*a)
		g[0] += back * s.x
		g[1] += back * s.y
		g[2] += back
		g[3] += miss * a
	}
	return math.Log1p(math.Exp(logit)) - s.class*logit
}
