package layout_test

import (
	"fmt"
	"log"

	"github.com/tutti/tutti/datatype/layout"
)

// Copy the second column of a 3x4 matrix to the last.
func ExampleVector() {
	matrix := []int32{
		0, 1, 2, 3,
		4, 5, 6, 7,
		8, 9, 10, 11,
	}
	cell := layout.Of[int32]()
	column := layout.Vector(3, 1, 4, cell)

	packed, err := layout.Pack(nil, matrix, column.At(1*cell.Extent()))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := layout.Unpack(matrix, packed, column.At(3*cell.Extent())); err != nil {
		log.Fatal(err)
	}
	fmt.Println(matrix)
	// Output: [0 1 2 1 4 5 6 5 8 9 10 9]
}

func ExampleSubarray() {
	grid := []byte("abcd" + "efgh" + "ijkl")
	box := layout.Subarray([]int{3, 4}, []int{2, 2}, []int{1, 1}, layout.Of[byte]())
	packed, err := layout.Pack(nil, grid, box)
	fmt.Println(string(packed), err)
	// Output: fgjk <nil>
}

// Transpose a 2x3 matrix: with the extent of one cell, consecutive columns interleave.
func ExampleResized() {
	column := layout.Resized(layout.Vector(2, 1, 3, layout.Of[byte]()), 0, 1)
	packed, err := layout.Pack(nil, []byte("abc"+"def"), layout.Contiguous(3, column))
	fmt.Println(string(packed), err)
	// Output: adbecf <nil>
}

func ExampleField() {
	type Particle struct {
		ID       int32
		Position [2]float32
	}
	from := []Particle{{1, [2]float32{1, 2}}, {2, [2]float32{3, 4}}}
	to := []Particle{{ID: 8}, {ID: 9}}
	positions := layout.Contiguous(len(from), layout.Field[Particle]("Position"))

	packed, err := layout.Pack(nil, from, positions)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := layout.Unpack(to, packed, positions); err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(packed), to)
	// Output: 16 [{8 [1 2]} {9 [3 4]}]
}

func ExampleLayout_Err() {
	l := layout.Vector(2, 1, 4, layout.Contiguous(-1, layout.Of[float64]()))
	fmt.Println(l.Err())
	// Output: layout.Contiguous: count is -1; it must not be negative
}

// Some of the values of each cell, for every cell.
func ExampleIndexed() {
	picked := layout.Indexed([]int{1, 2}, []int{0, 2}, layout.Of[byte]())
	cell := layout.Resized(picked, 0, 5)
	packed, err := layout.Pack(nil, []byte("abcdeABCDE"), layout.Contiguous(2, cell))
	fmt.Println(string(packed), err)
	// Output: acdACD <nil>
}
