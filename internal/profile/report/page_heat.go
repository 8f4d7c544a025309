package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/tutti/tutti/internal/base/units"
	"github.com/tutti/tutti/internal/profile"
	"github.com/tutti/tutti/internal/profile/chart"
)

// maxGroups is how many rows or columns a picture gives to ranks.
const maxGroups = 256

// A rankAxis gives each rank a place, or in a large job each group of consecutive ranks.
type rankAxis struct{ Ranks, PerGroup, Groups int }

func newRankAxis(ranks int) rankAxis {
	perGroup := (ranks + maxGroups - 1) / maxGroups
	return rankAxis{ranks, perGroup, (ranks + perGroup - 1) / perGroup}
}

func (a rankAxis) name(group int) string {
	first := group * a.PerGroup
	if last := min(first+a.PerGroup, a.Ranks) - 1; last > first {
		return fmt.Sprintf("ranks %d-%d", first, last)
	}
	return fmt.Sprint("rank ", first)
}

// labels returns the first rank of each group.
func (a rankAxis) labels() (labels []string) {
	for group := range a.Groups {
		labels = append(labels, strconv.Itoa(group*a.PerGroup))
	}
	return labels
}

// A heatMap shows an amount for each pair of ranks.
type heatMap struct {
	rankAxis
	Title, Empty string
	Verb, Unit   string         // for the hover text
	Values       string         // likewise, row by row
	Picture      *chart.Picture // nil if all values are 0
}

func heatMaps(job *profile.Job) []heatMap {
	links := heatMap{Title: "All bytes on links", Empty: "No rank sent data to another.", Verb: "sent to", Unit: "B"}
	own := heatMap{Title: "The program's own messages", Empty: "The program sent no bytes with Send.", Verb: "sent to", Unit: "B"}
	waits := heatMap{Title: "Who waits for whom", Empty: "No rank waited for another.", Verb: "waited for", Unit: "ns"}

	bytes := chart.HeatMap{YLabel: "sender", XLabel: "receiver", Format: units.Bytes}
	links.draw(job, bytes, func(p profile.Peer) int64 { return p.LinkBytes })
	own.draw(job, bytes, func(p profile.Peer) int64 { return p.SentBytes })
	waits.draw(job, chart.HeatMap{YLabel: "waiting rank", XLabel: "direct peer", Format: showTime}, func(p profile.Peer) int64 { return int64(p.Waited) })
	return []heatMap{links, own, waits}
}

func (m *heatMap) draw(job *profile.Job, c chart.HeatMap, valueOf func(profile.Peer) int64) {
	m.rankAxis = newRankAxis(job.Size)
	c.Side, c.Labels, c.Values = 320, m.labels(), make([]float64, m.Groups*m.Groups)
	for _, r := range job.Ranks {
		for _, p := range r.Peers {
			c.Values[r.Rank/m.PerGroup*m.Groups+p.Rank/m.PerGroup] += float64(valueOf(p))
		}
	}
	if slices.Max(c.Values) == 0 {
		return
	}
	if m.Groups > 64 {
		c.Side = 2 * maxGroups
	}
	if m.PerGroup > 1 {
		c.Note = fmt.Sprintf("; a cell sums %d × %[1]d ranks", m.PerGroup)
	}
	var listed []byte
	for _, value := range c.Values {
		listed = append(strconv.AppendFloat(listed, value, 'f', 0, 64), ' ')
	}
	m.Picture, m.Values = new(c.Draw()), string(listed)
}
