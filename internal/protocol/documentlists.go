package protocol

import (
	"reflect"

	"furrow/internal/core/document"
)

// Document is a document of any kind, without a status.
type Document struct {
	Header
	Spec document.Spec `json:"spec"`
	// Type is that of the list which holds the document. Validate checks that the header agrees.
	Type document.Type `json:"-"`
}

// documentList is a field of Documents, with the kind that it holds.
type documentList struct {
	document.Type
	field reflect.Value
}

// lists matches the fields with the table of kinds, by the type of their specs.
func (d *Documents) lists() []documentList {
	var lists []documentList
	for _, field := range reflect.ValueOf(d).Elem().Fields() {
		element := field.Type().Elem()
		if element.Kind() != reflect.Struct {
			continue
		}
		spec, _ := element.FieldByName("Spec") // Without one, no kind matches.
		for _, t := range document.Types {
			if t.Spec == spec.Type {
				lists = append(lists, documentList{Type: t, field: field})
			}
		}
	}
	return lists
}

// All returns the documents of every kind, in the order of the lists.
func (d Documents) All() []Document {
	all := []Document{}
	for _, list := range d.lists() {
		for _, doc := range list.field.Seq2() {
			all = append(all, Document{
				Header: doc.FieldByName("Header").Interface().(Header),
				Spec:   doc.FieldByName("Spec").Interface().(document.Spec),
				Type:   list.Type,
			})
		}
	}
	return all
}

// Add appends a document to the list of its kind. It panics unless the spec is of that kind's type.
func (d *Documents) Add(kind Kind, meta Metadata, spec document.Spec) {
	for _, list := range d.lists() {
		if list.Kind != kind {
			continue
		}
		doc := reflect.New(list.field.Type().Elem()).Elem()
		doc.FieldByName("Header").Set(reflect.ValueOf(Header{APIVersion: APIVersion, Kind: kind, Metadata: meta}))
		doc.FieldByName("Spec").Set(reflect.ValueOf(spec))
		list.field.Set(reflect.Append(list.field, doc))
		return
	}
	panic("protocol.Documents has no list for the kind " + kind)
}
