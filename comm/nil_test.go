package comm_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tutti/tutti/comm"
)

// callEveryMethod passes zero values, and returns the errors of the methods that have one.
func callEveryMethod(t *testing.T, receiver any) map[string]error {
	errs := map[string]error{}
	for method, f := range reflect.ValueOf(receiver).Methods() {
		var args, results []reflect.Value
		for in := range f.Type().Ins() {
			args = append(args, reflect.Zero(in))
		}
		call := f.Call
		if f.Type().IsVariadic() {
			call = f.CallSlice
		}
		assert.NotPanics(t, func() { results = call(args) }, "%T.%s", receiver, method.Name)
		for _, result := range results {
			switch result.Type() {
			case reflect.TypeFor[error]():
				errs[method.Name], _ = result.Interface().(error)
			case reflect.TypeFor[<-chan struct{}]():
				result.Recv()
			}
		}
	}
	return errs
}

func TestNoMethodOfANilOrZeroValuePanics(t *testing.T) {
	for _, receiver := range []any{
		(*comm.Comm)(nil), new(comm.Comm), (*comm.Grid)(nil), new(comm.Grid), (*comm.Request)(nil), new(comm.Request),
		(*comm.Prepared)(nil), new(comm.Prepared), (*comm.Joining)(nil), new(comm.Joining),
	} {
		for name, err := range callEveryMethod(t, receiver) {
			require.ErrorIs(t, err, comm.ErrInvalid, "%T.%s", receiver, name)
		}
	}
	for _, receiver := range []any{comm.Group{}, comm.Requests(nil), comm.Requests{nil, new(comm.Request)}} {
		callEveryMethod(t, receiver)
	}
}

func TestANilContextIsAnErrorThatDoesNothing(t *testing.T) {
	_, comms := local(t, 1)
	c := reflect.ValueOf(comms[0])
	for _, name := range []string{"Split", "SplitByHost", "Dup", "Create", "Grid", "SetSendBuffer", "Finalize"} {
		var args []reflect.Value
		for in := range c.MethodByName(name).Type().Ins() {
			args = append(args, reflect.Zero(in))
		}
		results := c.MethodByName(name).Call(args)
		err, _ := results[len(results)-1].Interface().(error)
		requireError(t, err, comm.ErrInvalid, comm.NoRank, "context is nil")
		require.NoError(t, comms[0].Err(), name)
	}
}
