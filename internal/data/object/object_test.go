package object

import (
	"encoding/gob"
	"errors"
	"math/big"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type (
	node struct {
		Name string
		Next *node
	}
	cached struct {
		Name  string
		mu    sync.Mutex //nolint:unused // while it is zero, it is no reason to refuse
		cache map[string]int
		Hook  func()
	}
	optional struct {
		On   *bool
		List *[]int
		Node *node
	}
	faulty     struct{ Panics bool }
	registered struct{ X int }
)

func (f faulty) MarshalBinary() ([]byte, error) {
	if f.Panics {
		panic("boom")
	}
	return nil, errors.New("not today")
}

func requireArrives[T any](t *testing.T, value T) {
	t.Helper()
	data, err := Encode(value)
	require.NoError(t, err)
	got, err := Decode[T](data)
	require.NoError(t, err)
	require.Equal(t, value, got)
}

func errorOf[T any](value T) error {
	_, err := Encode(value)
	return err
}

func chain(n int) (head *node) {
	for range n {
		head = &node{Next: head}
	}
	return head
}

func TestOrdinaryValuesArriveUnchanged(t *testing.T) {
	gob.Register(registered{})
	shared := chain(2 * cycleDepth)
	requireArrives(t, 0)
	requireArrives(t, "line\nbreak")
	requireArrives(t, struct{}{})
	requireArrives(t, (*node)(nil))
	requireArrives(t, any(nil))
	requireArrives(t, map[string]any{"a": 1, "b": []string{""}, "c": registered{2}})
	requireArrives(t, map[string]struct{}{"a": {}})
	requireArrives(t, []*node{shared, shared})
	requireArrives(t, &cached{Name: "nothing is lost"})
	requireArrives(t, optional{On: new(true), List: &[]int{0}, Node: &node{}})
	requireArrives(t, []*int{new(0)})
	requireArrives(t, new(""))
	requireArrives(t, new([]int))
	requireArrives(t, map[int]int(nil))
	requireArrives(t, map[time.Time]*big.Int{time.Unix(5, 0).UTC(): big.NewInt(-7)})
}

func TestAValueMayBeSentByItsAddress(t *testing.T) {
	for _, want := range []byte{0, 7} {
		data, err := Encode(&want)
		require.NoError(t, err)
		got, err := Decode[byte](data)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestWhatGobWouldLoseOrChokeOnIsRefused(t *testing.T) {
	ring, self, nested := chain(1), map[string]any{}, []any{nil}
	ring.Next, self["self"], nested[0] = ring, self, nested
	for want, err := range map[string]error{
		"field cache of object.cached is unexported": errorOf([]*cached{{cache: map[string]int{}}}),
		"field Hook of object.cached is a func()":    errorOf(&cached{Hook: func() {}}),
		"give that field a name": errorOf(struct {
			time.Time
			Count int
		}{}),
		"a chan int cannot be sent":                  errorOf(make(chan int)),
		"a func() cannot be sent":                    errorOf([]any{func() {}}),
		"field On of object.optional points to a ze": errorOf(optional{On: new(false)}),
		"field List of object.optional points to a ": errorOf(map[int]optional{1: {List: &[]int{}}}),
		"a *object.node in it refers to itself":      errorOf(ring),
		"a map[string]interface {} in it refers to":  errorOf(self),
		"a []interface {} in it refers to itself":    errorOf(nested),
		"nested more than":                           errorOf(chain(maxDepth)),
		"more than 256 MiB":                          errorOf([][]byte{make([]byte, MaxSize)}),
		"nil element":                                errorOf([]*node{nil}),
		"type not registered":                        errorOf[any](node{}),
		"not today":                                  errorOf([]faulty{{}}),
		"panic: boom":                                errorOf(faulty{true}),
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestTheDeepestValueFitsTheStack(t *testing.T) {
	data, err := Encode(chain(maxDepth/2 - 1))
	require.NoError(t, err)
	head, err := Decode[*node](data)
	require.NoError(t, err)
	length := 0
	for ; head != nil; head = head.Next {
		length++
	}
	assert.Equal(t, maxDepth/2-1, length)
}

func TestShapesDifferByFieldsAndNotByNames(t *testing.T) {
	type link struct {
		Name  string
		Next  *link
		extra int //nolint:unused // it must not count
	}
	assert.Equal(t, Shape(reflect.TypeFor[node]()), Shape(reflect.TypeFor[*link]()))
	assert.Equal(t, Shape(reflect.TypeFor[[]time.Time]()), Shape(reflect.TypeFor[[]*time.Time]()))
	shapes := map[uint32]bool{}
	values := []any{node{}, struct{ Name string }{}, struct{ Title string }{}, "", 0, []int{}, [][]int{}, map[int]string{}, map[string]int{}}
	for _, value := range values {
		shapes[Shape(reflect.TypeOf(value))] = true
	}
	assert.Len(t, shapes, len(values))
}

func TestTheShapeOfATypeWithManyWaysToOneFieldIsQuick(t *testing.T) {
	type (
		a[T any] struct{ A, B, C, D, E, F, G, H *T }
		b[T any] struct{ Next a[a[a[a[T]]]] }
	)
	assert.NotEqual(t, Shape(reflect.TypeFor[b[b[b[b[int]]]]]()), Shape(reflect.TypeFor[b[b[b[b[uint]]]]]()))
}

func TestSharedPointersCountTowardsTheLimit(t *testing.T) {
	type tree struct{ Left, Right *tree }
	var root *tree
	for range 50 {
		root = &tree{root, root}
	}
	k := checker{bytes: MaxSize - 1000}
	require.ErrorIs(t, k.check(reflect.ValueOf(root), 0), errTooLong)
}

func TestDecodingRefusesAnotherTypeAndDamagedData(t *testing.T) {
	data, err := Encode(node{Name: "a"})
	require.NoError(t, err)
	_, err = Decode[struct{ Name string }](data)
	require.ErrorContains(t, err, "it is of type object.node, and not struct { Name string }")
	for n := range data {
		_, err = Decode[node](data[:n])
		require.Error(t, err, "with %d bytes", n)
	}
}
