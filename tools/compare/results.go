package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"

	"github.com/tutti/tutti/internal/base/limitfile"
)

const (
	resultsFile = "results.json"
	tableFile   = "speedups.md"
	chartFile   = "speedups.svg"
)

// results are all that was measured, and what with.
type results struct {
	Machine     string            `json:"machine"`
	Versions    map[string]string `json:"versions"`
	Rounds      int               `json:"rounds"`
	Comparisons []comparison      `json:"comparisons"`
}

// A comparison is the points of one setup.
type comparison struct {
	setup
	Points []point `json:"points"`
}

func describeMachine() string {
	cores := fmt.Sprintf("%d cores", runtime.NumCPU())
	cpus, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if model := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(cpus); model != nil {
		cores += " of " + string(model[1])
	}
	return fmt.Sprintf("%s, %s/%s, %s", cores, runtime.GOOS, runtime.GOARCH, runtime.Version())
}

func loadResults(path string) (r results, err error) {
	const maxBytes = 16 << 20 // room for thousands of points
	data, err := limitfile.Read(path, maxBytes)
	if err != nil {
		return r, fmt.Errorf("cannot read %s: %w; name the results of a comparison", path, err)
	}
	if err = json.Unmarshal(data, &r); err == nil {
		err = r.check()
	}
	if err != nil {
		return r, fmt.Errorf("%s is not the results of a comparison: %w", path, err)
	}
	return r, nil
}

func (r results) check() error {
	if len(r.Comparisons) == 0 {
		return errors.New("it has no figures")
	}
	for _, c := range r.Comparisons {
		if len(c.Points) == 0 {
			return fmt.Errorf("%s has no figures", c.setup)
		}
		for _, p := range c.Points {
			rounds := len(p.Microseconds[tuttiName])
			whole := len(p.Microseconds) >= 2 && rounds > 0
			for _, times := range p.Microseconds {
				whole = whole && len(times) == rounds && slices.Min(times) > 0
			}
			if !whole {
				return fmt.Errorf("%s on %s needs times of tutti and of a peer in each round", p, c.setup)
			}
		}
	}
	return nil
}

func (r results) save(dir string) error {
	data, err := json.MarshalIndent(r, "", " ")
	if err != nil {
		return err
	}
	return errors.Join(
		os.MkdirAll(dir, 0o777),
		os.WriteFile(filepath.Join(dir, resultsFile), append(data, '\n'), 0o666),
		os.WriteFile(filepath.Join(dir, tableFile), []byte(markdown(r)), 0o666),
		figureOf(r).Save(filepath.Join(dir, chartFile)),
	)
}

// axes returns all that the results range over, as the plan that would measure them.
func (r results) axes() (p plan) {
	for _, c := range r.Comparisons {
		p.transports, p.ranks = appendNew(p.transports, c.Transport), appendNew(p.ranks, c.Ranks)
		for _, point := range c.Points {
			p.operations = appendNew(p.operations, point.Operation)
			if point.Operation != barrier {
				p.sizes = appendNew(p.sizes, point.Size)
			}
		}
	}
	slices.Sort(p.sizes)
	return p
}

// peers returns the other libraries that were timed, sorted by name.
func (c comparison) peers() (names []string) {
	for _, p := range c.Points {
		names = slices.AppendSeq(names, maps.Keys(p.Microseconds))
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == tuttiName })
}

func (c comparison) pointsOf(o operation) []point {
	return slices.DeleteFunc(slices.Clone(c.Points), func(p point) bool { return p.Operation != o })
}

// A point is the times of one operation at one size.
type point struct {
	Operation operation `json:"operation"`
	Size      size      `json:"bytes"`
	// Microseconds has, for each library, the time of a call in each round.
	Microseconds map[string][]float64 `json:"microseconds"`
}

func (p point) String() string {
	if p.Operation == barrier {
		return string(barrier)
	}
	return fmt.Sprintf("%s, %s", p.Operation, p.Size)
}

// A speedup is the fastest peer's time over tutti's, as a median over the rounds.
type speedup float64

func (s speedup) isLoss() bool { return s < 1 }

// String never rounds a loss up to a draw.
func (s speedup) String() string {
	if s.isLoss() {
		s = min(s, 0.99)
	}
	return fmt.Sprintf("%.2f", float64(s))
}

func (p point) speedup() speedup {
	least := math.Inf(1)
	for name, times := range p.Microseconds {
		if name == tuttiName {
			continue
		}
		ratios := slices.Clone(times)
		for round, own := range p.Microseconds[tuttiName] {
			ratios[round] /= own
		}
		least = min(least, median(ratios))
	}
	return speedup(least)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func geometricMean(points []point) speedup {
	var sum float64
	for _, p := range points {
		sum += math.Log(float64(p.speedup()))
	}
	return speedup(math.Exp(sum / float64(len(points))))
}

func worst(points []point) point {
	return slices.MinFunc(points, func(a, b point) int { return cmp.Compare(a.speedup(), b.speedup()) })
}

func losses(points []point) (count int) {
	for _, p := range points {
		if p.speedup().isLoss() {
			count++
		}
	}
	return count
}
