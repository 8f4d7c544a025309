package bench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tutti/tutti/datatype"
	"github.com/tutti/tutti/internal/data/kernel"
	"github.com/tutti/tutti/internal/sched"
	"github.com/tutti/tutti/op"
)

// A variant is one combination of the settings that may be swept.
type variant struct {
	collective
	typ  datatype.Type
	op   op.Op
	root int
}

// variants returns the combinations that exist. If none does, it says why.
func (cfg Config) variants(ranks int) ([]variant, error) {
	c := collectiveNamed(cfg.Collective)
	if c.name == barrier {
		return []variant{{collective: c, typ: datatype.Uint8, root: -1}}, nil
	}
	ops, firstRoot, lastRoot := cfg.Ops, cfg.Root, cfg.Root
	if !c.kind.Reduces() {
		ops = []op.Op{{}}
	} else if err := checkOps(ops); err != nil {
		return nil, err
	}
	if !c.kind.Rooted() {
		firstRoot, lastRoot = -1, -1
	} else if cfg.Root == AllRoots {
		firstRoot, lastRoot = 0, ranks-1
	}
	var variants []variant
	var firstErr error
	for _, typ := range cfg.Types {
		for _, o := range ops {
			if err := c.checkCombination(typ, o); err != nil {
				firstErr = cmp.Or(firstErr, err)
				continue
			}
			for root := firstRoot; root <= lastRoot; root++ {
				variants = append(variants, variant{collective: c, typ: typ, op: o, root: root})
			}
		}
	}
	if len(variants) == 0 {
		return nil, cmp.Or(firstErr, errors.New("there is no type or no reduction to measure; give -d and -o"))
	}
	return variants, nil
}

// checkOps refuses the reductions for which there is no pattern.
func checkOps(ops []op.Op) error {
	for _, o := range ops {
		switch {
		case o == op.MinLoc || o == op.MaxLoc:
			return fmt.Errorf("%s reduces pairs of a value and an index, and the benchmark has only numbers; choose -o from %v", o, Ops())
		case !slices.Contains(Ops(), o):
			return fmt.Errorf("cannot check the reduction %s; choose from %v, and set Wide or Reproducible for their variants", o, Ops())
		}
	}
	return nil
}

// checkCombination returns an error if c does not exist for a type and a reduction.
func (c collective) checkCombination(typ datatype.Type, o op.Op) error {
	_, kernelErr := kernel.For(kernel.Op(o), typ)
	switch {
	case !slices.Contains(datatype.All(), typ):
		return fmt.Errorf("%v is not an element type; choose -d from %v", typ, datatype.All())
	case o == op.Avg && (c.kind == sched.Scan || c.kind == sched.ExScan):
		return fmt.Errorf("%s has no avg; give another -o, such as sum", c.name)
	case !c.kind.Reduces() || kernelErr == nil:
		return nil
	case onBits(o):
		return fmt.Errorf("%s has no %s, which is for integers; give -d one of those, such as int32", typ, o)
	}
	return fmt.Errorf("%s has no %s; change -d or -o", typ, o)
}
