//go:build !linux

package arena

import "errors"

func createShared(a Address) (memory, Address, error) { return memory{}, a, errors.ErrUnsupported }
func openShared(Address) (memory, error)              { return memory{}, errors.ErrUnsupported }
