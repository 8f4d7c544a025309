package main

import (
	"math"
	"math/rand/v2"

	"github.com/gomlx/gomlx/backends/simplego"
	"github.com/gomlx/gomlx/pkg/core/dtypes"
	"github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/gomlx/gomlx/pkg/core/tensors"
	"github.com/gomlx/gomlx/pkg/ml/context"
	"github.com/gomlx/gomlx/pkg/ml/layers/activations"
	"github.com/gomlx/gomlx/pkg/ml/layers/fnn"
	mltrain "github.com/gomlx/gomlx/pkg/ml/train"
	"github.com/gomlx/gomlx/pkg/ml/train/losses"
	"github.com/gomlx/gomlx/pkg/ml/train/optimizers"
)

// A model is a classifier with two hidden layers, trained by Adam. GoMLX usually computes and applies gradients in one graph.
// Here those are two, so that the ranks can average the gradients in between.
type model struct {
	weights          []*tensors.Tensor // the initial ones, until the first update
	gradients, apply *context.Exec
}

func newModel(seed int64) (*model, error) {
	backend, err := simplego.New("")
	if err != nil {
		return nil, err
	}
	variables := context.New().Checked(false)
	variables.SetParam(context.ParamInitialSeed, seed+1) // 0 would ask for a random seed
	m := &model{
		gradients: context.MustNewExec(backend, variables, gradientsGraph),
		apply:     context.MustNewExec(backend, variables, applyGraph),
	}
	if _, err := m.backward(spirals(0, 1)); err != nil { // the first run makes the variables
		return nil, err
	}
	for v := range variables.IterVariables() {
		if v.Trainable {
			m.weights = append(m.weights, v.MustValue())
		}
	}
	return m, nil
}

// backward returns the mean loss on some samples, and then its gradient for each of the weights.
func (m *model) backward(points, classes *tensors.Tensor) ([]*tensors.Tensor, error) {
	return m.gradients.Exec(points, classes)
}

func (m *model) update(gradients []*tensors.Tensor) error {
	_, err := m.apply.Exec(gradients)
	return err
}

func gradientsGraph(variables *context.Context, points, classes *graph.Node) []*graph.Node {
	logits := fnn.New(variables, points, 1).NumHiddenLayers(2, 32).Activation(activations.TypeTanh).Done()
	loss := graph.ReduceAllMean(losses.BinaryCrossentropyLogits([]*graph.Node{classes}, []*graph.Node{logits}))
	return append([]*graph.Node{loss}, variables.BuildTrainableVariablesGradientsGraph(loss)...)
}

func applyGraph(variables *context.Context, gradients []*graph.Node) {
	for v := range variables.IterVariables() {
		if v.Trainable {
			v.ValueGraph(gradients[0].Graph()) // the optimizer updates only the variables that its graph uses
		}
	}
	adam := optimizers.Adam().LearningRate(0.01).Done()
	adam.(mltrain.OptimizeWithGradients).UpdateGraphWithGradients(variables, gradients, dtypes.Float32)
}

// spirals returns n points on two interleaved spirals, and which spiral each is on. Sample i is the same whichever rank asks.
func spirals(first, n int) (points, classes *tensors.Tensor) {
	var xy, class []float32
	for i := first; i < first+n; i++ {
		random := rand.New(rand.NewPCG(1, uint64(i)))
		radius := 0.2 + 1.8*random.Float64()
		sin, cos := math.Sincos(math.Pi*(radius+float64(i%2)) + 0.4*random.NormFloat64())
		xy, class = append(xy, float32(radius*cos), float32(radius*sin)), append(class, float32(i%2))
	}
	return tensors.FromFlatDataAndDimensions(xy, n, 2), tensors.FromFlatDataAndDimensions(class, n, 1)
}
