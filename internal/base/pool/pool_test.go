package pool

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAPoolKeepsNoMoreThanItsLimit(t *testing.T) {
	var p Of[int]
	p.Put(new(1), 1)
	p.Put(new(2), 1)
	assert.Equal(t, []int{1, 0}, []int{*p.Get(), *p.Get()})
}

func TestBuffersAreReusedWithinTheirBound(t *testing.T) {
	var p Buffers
	first, second := p.Get(maxBufferBytes-1), p.Get(maxBufferBytes)
	p.Put(first)
	p.Put(second)
	assert.Same(t, &first[0], &p.Get(maxBufferBytes)[0])
	assert.NotSame(t, &second[0], &p.Get(maxBufferBytes)[0])
}
