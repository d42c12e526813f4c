package store

import (
	"fmt"
	"reflect"

	"furrow/internal/core/document"
	"furrow/internal/core/stage"
)

// SpecOf returns the stored form of a document's spec. It panics if Spec has no field for the spec's type.
func SpecOf(spec document.Spec) Spec {
	value := reflect.New(reflect.TypeOf(spec))
	value.Elem().Set(reflect.ValueOf(spec))
	var stored Spec
	for _, field := range reflect.ValueOf(&stored).Elem().Fields() {
		if field.Type() == value.Type() {
			field.Set(value)
			return stored
		}
	}
	panic(fmt.Sprintf("store.Spec has no field of type *%T", spec))
}

// emptySpec returns the spec that stands in for that of a damaged document.
func emptySpec(kind document.Kind) Spec {
	t, declarable := document.TypeOf(kind)
	if !declarable {
		return Spec{Policy: &stage.StoredPolicy{}}
	}
	return SpecOf(reflect.Zero(t.Spec).Interface().(document.Spec))
}
