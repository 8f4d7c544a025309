package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
)

// maxOpenRegions is how many regions the page shows unfolded. With more, all start folded.
const maxOpenRegions = 6

type page struct {
	Policy string
	Style  template.CSS
	Script template.JS

	Warnings, Notes []string
	Facts           []fact
	HasRanks        bool
	Verdict         string
	Whole           part
	Maps            []heatMap
	ByRank, Blame   columnChart
	Sizes           []columnChart
	Regions         []*section // each is formatted only as it is written, which saves memory
	RegionsOpen     bool
}

// WritePage writes the summary as one web page that fetches nothing.
func (s *Summary) WritePage(w io.Writer) error {
	// Parsed here, and not at the start of every rank that this binary runs.
	t, err := template.New("page").Funcs(template.FuncMap{"part": (*section).part, "dataURL": dataURL}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	// A checkout on Windows may have carriage returns, which a browser drops before it takes the hash.
	style, script := strings.ReplaceAll(pageStyle, "\r", ""), strings.ReplaceAll(pageScript, "\r", "")
	p := page{
		Policy: fmt.Sprintf("default-src 'none'; img-src data:; style-src %s; script-src %s; base-uri 'none'; form-action 'none'", hashSource(style), hashSource(script)),
		Style:  template.CSS(style), Script: template.JS(script),

		Warnings: s.warnings(), Notes: s.notes(), Facts: s.facts(), HasRanks: len(s.job.Ranks) > 0, Verdict: s.verdict(), Whole: s.whole.part(),
		Maps: heatMaps(s.job), ByRank: s.timeByRank(), Blame: s.blameByRank(), Sizes: s.sizeCharts(),
		Regions: s.regionsInOrder(), RegionsOpen: len(s.regions) <= maxOpenRegions,
	}
	return t.Execute(w, p)
}

func dataURL(svg string) template.URL {
	return template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString([]byte(svg)))
}

// hashSource is how a content security policy allows just this text.
func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
