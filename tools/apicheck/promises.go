package main

import (
	"fmt"
	"go/types"

	"golang.org/x/tools/go/types/typeutil"
)

// This file lists the promises of a Go package that apidiff does not check.

func spell(t types.Type) string { return types.TypeString(t, (*types.Package).Name) }

// members lists the tags of a struct, and the fields and methods of an alias, which may be of an internal type.
func members(object types.Object) (lines []string) {
	name, isType := object.(*types.TypeName)
	if !isType {
		return nil
	}
	list := func(member types.Object, detail string) {
		if member.Exported() {
			lines = append(lines, "."+member.Name()+" "+detail)
		}
	}
	if fields, ok := name.Type().Underlying().(*types.Struct); ok {
		for i := range fields.NumFields() {
			if fields.Tag(i) != "" {
				list(fields.Field(i), "`"+fields.Tag(i)+"`")
			}
			if name.IsAlias() {
				list(fields.Field(i), spell(fields.Field(i).Type()))
			}
		}
	}
	if name.IsAlias() {
		for _, method := range typeutil.IntuitiveMethodSet(name.Type(), nil) {
			list(method.Obj(), spell(method.Type()))
		}
	}
	return lines
}

// allowedTypes lists the terms of a constraint, and those of the type parameters of a generic function or type.
func allowedTypes(t types.Type) (lines []string) {
	for _, term := range terms(t) {
		lines = append(lines, " allows "+term)
	}
	if generic, ok := t.(interface{ TypeParams() *types.TypeParamList }); ok {
		for parameter := range generic.TypeParams().TypeParams() {
			for _, term := range terms(parameter.Constraint()) {
				lines = append(lines, fmt.Sprintf("[%d] allows %s", parameter.Index(), term))
			}
		}
	}
	return lines
}

func terms(constraint types.Type) (all []string) {
	switch t := constraint.Underlying().(type) {
	case *types.Interface:
		for embedded := range t.EmbeddedTypes() {
			all = append(all, terms(embedded)...)
		}
	case *types.Union:
		for term := range t.Terms() {
			all = append(all, spell(types.NewUnion([]*types.Term{term})))
		}
	}
	return all
}
