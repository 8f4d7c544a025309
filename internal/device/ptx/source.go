package ptx

import (
	"embed"
	"regexp"
	"strings"
	"text/template"
)

//go:embed templates/*.tmpl
var templates embed.FS

const header = ".version 7.0\n.target sm_75\n.address_size 64\n"

// Source returns a module that holds k alone, without the NUL that the driver wants. Each call writes it anew.
func (k Kernel) Source() string {
	files := []string{"templates/fold.tmpl"}
	for _, name := range k.steps() {
		files = append(files, "templates/"+name+".tmpl")
	}
	var text strings.Builder
	if err := template.Must(template.ParseFS(templates, files...)).Execute(&text, k.plan()); err != nil {
		panic(err) // The templates are constants, and the tests write out every Kernel.
	}
	blankLines := regexp.MustCompile(`(?m)^\s*\n`)
	return header + blankLines.ReplaceAllString(text.String(), "")
}

// steps names the templates that fill in the steps of fold.tmpl. A later one overrides an earlier one.
func (k Kernel) steps() []string {
	switch {
	case isInteger(k.typ) && k.op == opAvg && k.typ.Size() == 8:
		return []string{"mean64"}
	case isInteger(k.typ):
		return []string{"integer"}
	case isHalf(k.typ):
		return []string{"float", k.typ.String()}
	case isComplex(k.typ) && k.op == opProd:
		return []string{"float", "complex"}
	}
	return []string{"float"}
}
