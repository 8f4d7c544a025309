//go:build linux && cgo

package gpucheck

const hasCgo = true
