//go:build !linux || !(amd64 || arm64)

package share

import "errors"

const supported = false

func createFile(uint64, int) (int, error)  { return -1, errors.ErrUnsupported }
func closeFile(int)                        {}
func mapFileOver([]byte, int) error        { return errors.ErrUnsupported }
func mapPrivateOver([]byte) error          { return errors.ErrUnsupported }
func punchOut([]byte)                      {}
func mapPeerFile(source) ([]byte, error)   { return nil, errors.ErrUnsupported }
func unmapPeerFile([]byte)                 {}
func readPeer(int32, uint64, []byte) error { return errors.ErrUnsupported }
