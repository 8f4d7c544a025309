package engine

import (
	"github.com/tutti/tutti/internal/engine/call"
	"github.com/tutti/tutti/internal/engine/tuning"
	"github.com/tutti/tutti/internal/sched"
)

// Shape returns what the communicator's tuning depends on.
func (c *Comm) Shape() tuning.Shape {
	c.engine.driver.Lock()
	defer c.engine.driver.Unlock()
	return c.planner.Shape()
}

// Tuning returns the communicator's table, which may be nil.
func (c *Comm) Tuning() *tuning.Table {
	c.engine.driver.Lock()
	defer c.engine.driver.Unlock()
	return c.planner.Table()
}

// SetTuning changes the table for all calls that start from now on, persistent ones too. Communicators made from this one
// inherit it. Every member must do so between the same two collectives, and with none in progress.
func (c *Comm) SetTuning(table *tuning.Table) {
	c.engine.driver.Lock()
	defer c.engine.driver.Unlock()
	c.planner.SetTable(table)
}

// InCollective reports whether one is in progress.
func (c *Comm) InCollective() bool {
	c.engine.driver.Lock()
	defer c.engine.driver.Unlock()
	for t := range c.tasks {
		if t.isCollective() {
			return true
		}
	}
	return false
}

// Describe returns what the choice of an algorithm for a collective goes by, or why the call is invalid.
func (c *Comm) Describe(collective call.Call) (sched.Query, error) {
	c.engine.driver.Lock()
	defer c.engine.driver.Unlock()
	collective.Algorithm = sched.Algorithm{}
	var ch checked
	if err := ch.check(c, &collective); err != nil {
		return sched.Query{}, err
	}
	return c.planner.Query(ch.plan), nil
}

// Chunk returns the length of a pipeline's segments, unless its algorithm sets one.
func (c *Comm) Chunk() int { return c.planner.Chunk() }
