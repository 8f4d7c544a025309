package main

// A stream is a SplitMix64 sequence of random numbers, which can be read in any order.
type stream uint64

func (s stream) at(i uint64) uint64 { return mix(uint64(s) + (i+1)*0x9e3779b97f4a7c15) }

// shuffle maps the numbers of so many bits onto themselves, one to one: each of its steps can be undone.
func (s stream) shuffle(x uint64, bits int) uint64 {
	for round := range uint64(3) {
		key := s.at(round)
		x = (x*(key|1) + key>>32) & (1<<bits - 1)
		x ^= x >> (bits/2 + 1)
	}
	return x
}

// mix is SplitMix64's finalizer: each bit of the result depends on every bit of x.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
