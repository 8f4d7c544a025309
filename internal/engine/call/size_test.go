package call

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

func TestACallIsCopiedInWholeVectors(t *testing.T) {
	assert.Zero(t, unsafe.Sizeof(Call{})%16)
}
