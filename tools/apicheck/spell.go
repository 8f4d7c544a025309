package main

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
)

// spell writes a type without what may change freely: the names of parameters and type parameters, and which alias is used.
func (l *lister) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		if t.Kind() == types.Byte {
			return "byte"
		}
		return types.Typ[t.Kind()].String()
	case *types.Named:
		var args []string
		for arg := range t.TypeArgs().Types() {
			args = append(args, l.spell(arg))
		}
		return l.spellName(t.Obj()) + bracketed(args)
	case *types.TypeParam:
		return fmt.Sprintf("T%d", t.Index()+1)
	case *types.Pointer:
		return "*" + l.spell(t.Elem())
	case *types.Slice:
		return "[]" + l.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), l.spell(t.Elem()))
	case *types.Map:
		return fmt.Sprintf("map[%s]%s", l.spell(t.Key()), l.spell(t.Elem()))
	case *types.Chan:
		return [...]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + l.spell(t.Elem())
	case *types.Signature:
		return "func" + l.spellSignature(t)
	case *types.Struct:
		var fields []string
		for field := range t.Fields() {
			fields = append(fields, field.Name()+" "+l.spell(field.Type()))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case *types.Interface:
		if t.Empty() {
			return "any"
		}
		return l.spellInterface(t, func(method *types.Func) string { return method.Name() + l.spellSignature(method.Signature()) })
	case *types.Union:
		var terms []string
		for term := range t.Terms() {
			text := l.spell(term.Type())
			if term.Tilde() {
				text = "~" + text
			}
			terms = append(terms, text)
		}
		slices.Sort(terms)
		return strings.Join(terms, " | ")
	}
	return t.String()
}

func (l *lister) spellName(name *types.TypeName) string {
	if alias := l.aliases[name]; alias != nil {
		name = alias
	} else if l.hides(name) && !slices.Contains(l.exposed, name) {
		l.exposed = append(l.exposed, name)
	}
	if name.Pkg() == nil || name.Pkg() == l.current {
		return name.Name()
	}
	return l.relative(name.Pkg()) + "." + name.Name()
}

func (l *lister) spellInterface(t *types.Interface, spellMethod func(*types.Func) string) string {
	var parts []string
	for embedded := range t.EmbeddedTypes() {
		if inner, ok := embedded.Underlying().(*types.Interface); !ok || !inner.IsMethodSet() {
			parts = append(parts, l.spell(embedded))
		}
	}
	if t.IsImplicit() {
		return parts[0]
	}
	sealed := false
	for method := range t.Methods() {
		if method.Exported() {
			parts = append(parts, spellMethod(method))
		} else {
			sealed = true
		}
	}
	if sealed {
		parts = append(parts, "unexported methods")
	}
	return "interface{" + strings.Join(parts, "; ") + "}"
}

func (l *lister) spellSignature(s *types.Signature) string {
	params, results := l.spellTuple(s.Params()), l.spellTuple(s.Results())
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := "(" + strings.Join(params, ", ") + ")"
	switch len(results) {
	case 0:
		return text
	case 1:
		return text + " " + results[0]
	}
	return text + " (" + strings.Join(results, ", ") + ")"
}

func (l *lister) spellTuple(tuple *types.Tuple) (texts []string) {
	for v := range tuple.Variables() {
		texts = append(texts, l.spell(v.Type()))
	}
	return texts
}

func (l *lister) spellTypeParams(params *types.TypeParamList) string {
	var texts []string
	for param := range params.TypeParams() {
		texts = append(texts, l.spell(param)+" "+l.spell(param.Constraint()))
	}
	return bracketed(texts)
}

func bracketed(texts []string) string {
	if len(texts) == 0 {
		return ""
	}
	return "[" + strings.Join(texts, ", ") + "]"
}
