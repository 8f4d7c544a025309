package share

import (
	"math"
	"os"
	"runtime"
	"slices"
	"sort"
	"sync"
	"unsafe"
	"weak"

	"github.com/tutti/tutti/internal/data/element"
)

const (
	// minShared is the least size worth a descriptor and a mapping.
	minShared = 32 << 10
	// maxAllocations keeps clear of the kernel's limit on mappings, at which the Go runtime dies. Each costs two.
	maxAllocations = 4096
)

// An allocation is a heap block with a file mapped over its whole pages: a header, then the caller's bytes.
// The runtime does not mind: it neither moves, scans, clears nor releases a live block that holds no pointers.
//
// The block's finalizer holds the allocation, so nothing here may keep the block alive. That goes for the Lender too,
// since its owner may hold the block.
type allocation struct {
	start, end uintptr // of the file in memory
	fd         int32
	fileID     uint64
	closeFile  func() // only the first call counts
	header     weak.Pointer[header]
	lender     weak.Pointer[Lender]
}

// Alloc returns zeroed heap memory, aligned for any element type, that peers can map. It must not hold pointers.
// Under 32 KiB, after Close, or when the system cannot oblige, the memory is plain and Covers says so.
func (l *Lender) Alloc(bytes int) []byte {
	if supported && bytes >= minShared && bytes <= math.MaxInt/2 && l.hasRoom() {
		if buf := l.allocShared(bytes); buf != nil {
			return buf
		}
	}
	if bytes <= 0 {
		return []byte{}
	}
	words := make([]uint64, (bytes-1)/8+1)
	return unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), bytes)
}

func (l *Lender) hasRoom() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.closed && len(l.allocations) < maxAllocations
}

// allocShared returns nil if it fails.
func (l *Lender) allocShared(bytes int) []byte {
	page := os.Getpagesize()
	dataOffset := roundUp(headerSize, page)
	fileSize := dataOffset + roundUp(bytes, page)
	block := make([]byte, fileSize+page)
	skip := int(-element.Address(block) & uintptr(page-1))
	file := block[skip : skip+fileSize]

	fileID := randomNonZero()
	fd, err := createFile(fileID, fileSize)
	if err != nil {
		return nil
	}
	a := &allocation{
		start: element.Address(file), end: endOf(file),
		fd: int32(fd), fileID: fileID, closeFile: sync.OnceFunc(func() { closeFile(fd) }),
		header: weak.Make(headerOf(file)), lender: weak.Make(l),
	}
	if err := mapFileOver(file, fd); err != nil {
		// A failed mapping may have left a hole in the heap.
		a.restoreHeap(&block[0])
		return nil
	}
	headerOf(file).live.Store(true)
	// Not runtime.AddCleanup: a cleanup runs when the block may be in use again.
	runtime.SetFinalizer(&block[0], a.finalize)
	l.add(a)
	return file[dataOffset : dataOffset+bytes : dataOffset+bytes]
}

func (a *allocation) finalize(block *byte) {
	if l := a.lender.Value(); l != nil {
		l.remove(a)
	}
	file := a.fileIn(block)
	h := headerOf(file)
	h.live.Store(false)
	h.slots.endAll()
	punchOut(file)
	a.restoreHeap(block)
}

// restoreHeap puts private memory back. Until that works, it keeps the block from being reused.
func (a *allocation) restoreHeap(block *byte) {
	if err := mapPrivateOver(a.fileIn(block)); err != nil {
		runtime.SetFinalizer(block, a.restoreHeap)
	}
	a.closeFile()
}

func (a *allocation) fileIn(block *byte) []byte {
	base := uintptr(unsafe.Pointer(block))
	return unsafe.Slice(block, a.end-base)[a.start-base:]
}

func (l *Lender) add(a *allocation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		a.closeFile()
		return
	}
	l.allocations = slices.Insert(l.allocations, l.allocationsUpTo(a.start), a)
	l.updateAny()
}

func (l *Lender) remove(a *allocation) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.allocations, a); i >= 0 {
		l.allocations = slices.Delete(l.allocations, i, i+1)
		l.updateAny()
	}
}

// allocationsUpTo counts the allocations that start at or before address.
func (l *Lender) allocationsUpTo(address uintptr) int {
	return sort.Search(len(l.allocations), func(i int) bool { return l.allocations[i].start > address })
}

// allocationOf returns the allocation that holds all of buf and its header, or nils.
func (l *Lender) allocationOf(buf []byte) (*allocation, *header) {
	if n := l.allocationsUpTo(element.Address(buf)); n > 0 && len(buf) > 0 {
		if a := l.allocations[n-1]; endOf(buf) <= a.end {
			if h := a.header.Value(); h != nil {
				return a, h
			}
		}
	}
	return nil, nil
}

func roundUp(n, unit int) int { return (n + unit - 1) / unit * unit }
