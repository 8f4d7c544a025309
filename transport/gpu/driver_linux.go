//go:build cgo

package gpu

import (
	"errors"

	"github.com/tutti/tutti/internal/cuda"
)

func loadDriver(libraries) (cuda.Driver, error) { return nil, errors.New("the binding is not written") }
