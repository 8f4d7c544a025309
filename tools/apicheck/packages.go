package main

import (
	"cmp"
	"fmt"
	"go/types"
	"maps"
	"slices"
)

// A lister writes the lines of a module's packages.
type lister struct {
	module
	// aliases has the public name of each hidden type that has one, which lets the type move or be renamed.
	aliases map[*types.TypeName]*types.TypeName
	// exposed is the other hidden types that lines have mentioned. Users can still reach their fields and methods.
	exposed []*types.TypeName
	current *types.Package
	lines   listing
}

func listPackages(m module) listing {
	l := &lister{module: m, aliases: map[*types.TypeName]*types.TypeName{}}
	var objects []types.Object
	for _, pkg := range m.public {
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				objects = append(objects, object)
				l.noteAlias(object)
			}
		}
	}
	for _, object := range objects {
		l.listObject(object)
	}
	// Listing one exposed type may expose more.
	for listed := 0; listed != len(l.exposed); listed++ {
		l.listObject(l.exposed[listed])
	}
	return l.lines
}

func (l *lister) noteAlias(object types.Object) {
	alias, isType := object.(*types.TypeName)
	target, isNamed := types.Unalias(object.Type()).(*types.Named)
	if isType && isNamed && l.hides(target.Obj()) && target.TypeParams() == nil && l.aliases[target.Obj()] == nil {
		l.aliases[target.Obj()] = alias
	}
}

func (l *lister) add(format string, args ...any) {
	l.lines = append(l.lines, l.relative(l.current)+": "+fmt.Sprintf(format, args...))
}

func (l *lister) listObject(object types.Object) {
	l.current = object.Pkg()
	switch object := object.(type) {
	case *types.Const:
		l.add("const %s %s = %s", object.Name(), l.spell(object.Type()), object.Val().ExactString())
	case *types.Var:
		l.add("var %s %s", object.Name(), l.spell(object.Type()))
	case *types.Func:
		l.add("func %s%s%s", object.Name(), l.spellTypeParams(object.Signature().TypeParams()), l.spellSignature(object.Signature()))
	case *types.TypeName:
		named, ok := types.Unalias(object.Type()).(*types.Named)
		if alias, isAlias := object.Type().(*types.Alias); isAlias && (!ok || l.aliases[named.Obj()] != object) {
			l.add("type %s%s = %s", object.Name(), l.spellTypeParams(alias.TypeParams()), l.spell(alias))
		} else {
			l.listType(object.Name(), named)
		}
	}
}

func (l *lister) listType(name string, t *types.Named) {
	declared := name + l.spellTypeParams(t.TypeParams())
	switch under := t.Underlying().(type) {
	case *types.Interface:
		// One line names all the methods, since one more would break whoever implements the interface.
		l.add("type %s %s", declared, l.spellInterface(under, (*types.Func).Name))
	case *types.Struct:
		l.add("type %s struct", declared)
		if types.Comparable(t) {
			l.add("type %s is comparable", name)
		}
		l.listFields(name, t)
	default:
		l.add("type %s %s", declared, l.spell(under))
	}
	l.listMethods(name, t)
}

func (l *lister) listFields(name string, t types.Type) {
	tags := map[*types.Var]string{}
	collectFields(t, tags)
	byName := func(a, b *types.Var) int { return cmp.Compare(a.Name(), b.Name()) }
	for _, field := range slices.SortedFunc(maps.Keys(tags), byName) {
		selected, path, _ := types.LookupFieldOrMethod(t, true, nil, field.Name())
		if !field.Exported() || selected != field {
			continue
		}
		line := fmt.Sprintf("%s.%s %s", name, field.Name(), l.spell(field.Type()))
		if tags[field] != "" {
			line += " `" + tags[field] + "`"
		}
		if len(path) > 1 { // a literal cannot set it
			line += " (promoted)"
		}
		l.add("field %s", line)
	}
}

// collectFields finds the fields of t and of all that it embeds, with their tags. Some may be shadowed.
func collectFields(t types.Type, tags map[*types.Var]string) {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		t = pointer.Elem()
	}
	fields, ok := t.Underlying().(*types.Struct)
	if !ok {
		return
	}
	for i := range fields.NumFields() {
		field := fields.Field(i)
		_, seen := tags[field]
		tags[field] = fields.Tag(i)
		if field.Embedded() && !seen {
			collectFields(field.Type(), tags)
		}
	}
}

func (l *lister) listMethods(name string, t *types.Named) {
	ofValue, all := types.NewMethodSet(t), types.NewMethodSet(types.NewPointer(t))
	if types.IsInterface(t) {
		all = ofValue
	}
	for method := range all.Methods() {
		if !method.Obj().Exported() {
			continue
		}
		receiver := name
		if ofValue.Lookup(nil, method.Obj().Name()) == nil {
			receiver = "*" + name
		}
		l.add("method (%s) %s%s", receiver, method.Obj().Name(), l.spellSignature(method.Obj().(*types.Func).Signature()))
	}
}
