package element

const (
	modulus = 1<<32 - 5 // a prime
	base    = 0x9e3779b1
)

// A hash is a polynomial hash of a sequence of basic types. One with signature c, at bytes i to j, adds
// c·(base^j - base^i) to the sum. So sum/(power-1) is c for any number of them, and is the same for all repeats of any
// sequence. That is its signature.
type hash struct {
	sum   uint64
	power uint64 // base to the length in bytes
}

var emptyHash = hash{power: 1}

func basicHash(signature uint32, bytes int) hash {
	power := raise(base, uint64(bytes))
	return hash{uint64(signature) * (power - 1) % modulus, power}
}

// then returns the hash of one sequence followed by another.
func (h hash) then(next hash) hash {
	return hash{(h.sum + h.power*next.sum) % modulus, h.power * next.power % modulus}
}

func (h hash) times(n int) hash {
	all := emptyHash
	for ; n > 0; n, h = n/2, h.then(h) {
		if n%2 == 1 {
			all = all.then(h)
		}
	}
	return all
}

// signature divides by way of Fermat's little theorem.
func (h hash) signature() uint32 { return uint32(h.sum * raise(h.power-1, modulus-2) % modulus) }

// has is a quicker way to compare the signature. An empty sequence has any.
func (h hash) has(signature uint32) bool { return h.sum == uint64(signature)*(h.power-1)%modulus }

func raise(x, n uint64) uint64 {
	result := uint64(1)
	for ; n > 0; n, x = n/2, x*x%modulus {
		if n%2 == 1 {
			result = result * x % modulus
		}
	}
	return result
}
