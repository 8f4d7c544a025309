// Package gpu gives a program buffers in device memory, which go into the same calls as slices.
package gpu
