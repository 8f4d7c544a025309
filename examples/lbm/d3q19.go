package main

const (
	directions = 19
	// relaxationTime is 1/2 + sqrt(3)/4, at which bouncing back puts the walls exactly half way between cells.
	relaxationTime = 0.9330127018922193
	viscosity      = (relaxationTime - 0.5) / 3
)

type vector [3]float64

// populations says how much of a cell's fluid moves in each direction.
type populations [directions]float64

// moves is how far each population goes in a step. After the one at rest they come in opposite pairs.
var moves = [directions][3]int{
	{0, 0, 0},
	{1, 0, 0}, {-1, 0, 0}, {0, 1, 0}, {0, -1, 0}, {0, 0, 1}, {0, 0, -1},
	{1, 1, 0}, {-1, -1, 0}, {1, -1, 0}, {-1, 1, 0},
	{1, 0, 1}, {-1, 0, -1}, {1, 0, -1}, {-1, 0, 1},
	{0, 1, 1}, {0, -1, -1}, {0, 1, -1}, {0, -1, 1},
}

// velocities is moves as floats, and weights is each direction's share of a fluid at rest.
var velocities, weights = func() (velocities [directions]vector, weights populations) {
	for d, m := range moves {
		velocities[d] = vector{float64(m[0]), float64(m[1]), float64(m[2])}
		weights[d] = [...]float64{1. / 3, 1. / 18, 1. / 36}[m[0]*m[0]+m[1]*m[1]+m[2]*m[2]]
	}
	return velocities, weights
}()

// opposite returns the reverse of a direction that is not rest.
func opposite(d int) int {
	if d%2 == 1 {
		return d + 1
	}
	return d - 1
}

func (p *populations) moments() (density float64, velocity vector) {
	var x, y, z float64
	density = p[0]
	for d := 1; d < directions; d += 2 {
		c, net := &velocities[d], p[d]-p[d+1]
		density += p[d] + p[d+1]
		x, y, z = x+c[0]*net, y+c[1]*net, z+c[2]*net
	}
	return density, vector{x / density, y / density, z / density}
}

// relax moves the populations a share of the way to their equilibrium at a density and a velocity.
func (p *populations) relax(share, density float64, u vector) {
	base := 1 - 1.5*(u[0]*u[0]+u[1]*u[1]+u[2]*u[2])
	p[0] += share * (weights[0]*density*base - p[0])
	for d := 1; d < directions; d += 2 {
		c := &velocities[d]
		cu, mass := c[0]*u[0]+c[1]*u[1]+c[2]*u[2], weights[d]*density
		even, odd := mass*(base+4.5*cu*cu), mass*3*cu
		p[d] += share * (even + odd - p[d])
		p[d+1] += share * (even - odd - p[d+1])
	}
}

// collide is the BGK collision. Shifting the velocity of the equilibrium adds the force's momentum.
func (p *populations) collide(tau, force float64) {
	density, u := p.moments()
	u[along] += tau * force / density
	p.relax(1/tau, density, u)
}

// velocity returns that of the fluid, which is the mean of those before and after the collision just made.
func (p *populations) velocity(force float64) vector {
	density, u := p.moments()
	u[along] -= force / density / 2
	return u
}
