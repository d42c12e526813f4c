package node

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agext/levenshtein"
)

// Decode fills what into points to, by its json tags, and records every unknown field and wrong type.
// Any scalar fits a string, as it was spelt. A *Node or a json.RawMessage takes any value.
// Errors never quote a value, which may be a secret.
func (r *Report) Decode(n *Node, into any) {
	if n != nil {
		r.decode(n, reflect.ValueOf(into).Elem())
	}
}

func (r *Report) decode(n *Node, v reflect.Value) {
	switch target := v.Addr().Interface().(type) {
	case **Node:
		*target = n
		return
	case *json.RawMessage:
		r.WarnOfSpellings(n)
		*target = n.JSON(nil)
		return
	}
	if n.Kind == Null {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		r.decode(n, v.Elem())
	case reflect.String:
		if n.Kind == List || n.Kind == Map {
			r.Errorf(n, "expected text, found %s; give one value, in quotes if it holds brackets or ': '", n.Kind)
		}
		v.SetString(n.Text)
	case reflect.Bool:
		if r.Expect(n, Bool) {
			v.SetBool(strings.EqualFold(n.Text, "true"))
		}
	case reflect.Int, reflect.Int64:
		if r.Expect(n, Number) {
			digits := jsonNumber(n.Text)
			// Some programs write every number with a point.
			if whole, fraction, _ := strings.Cut(digits, "."); strings.Trim(fraction, "0") == "" {
				digits = whole
			}
			i, err := strconv.ParseInt(digits, 10, v.Type().Bits())
			if err != nil {
				r.Errorf(n, "the number is too large or not whole; give a whole number")
			}
			v.SetInt(i)
		}
	case reflect.Slice:
		if r.Expect(n, List) {
			v.Set(reflect.MakeSlice(v.Type(), len(n.Items), len(n.Items)))
			for i, item := range n.Items {
				r.decodeElement(item, v.Index(i))
			}
		}
	case reflect.Map:
		if r.Expect(n, Map) {
			v.Set(reflect.MakeMapWithSize(v.Type(), len(n.Fields)))
			for key, field := range n.Fields {
				element := reflect.New(v.Type().Elem()).Elem()
				r.decodeElement(field, element)
				v.SetMapIndex(reflect.ValueOf(key), element)
			}
		}
	case reflect.Struct:
		if r.Expect(n, Map) {
			r.decodeStruct(n, v)
		}
	default:
		panic("node: cannot decode into " + v.Type().String())
	}
}

// decodeElement differs from decode in that an element, unlike a field, cannot be left out by being null.
func (r *Report) decodeElement(n *Node, v reflect.Value) {
	if n.Kind == Null && v.Kind() == reflect.String {
		r.Errorf(n, `expected text, found nothing; give a value, or "" for empty text`)
	}
	r.decode(n, v)
}

func (r *Report) decodeStruct(n *Node, v reflect.Value) {
	fields := FieldsOf(v.Type())
	for key, field := range n.Fields {
		if index, ok := fields[key]; ok {
			r.decode(field, v.FieldByIndex(index))
			continue
		}
		r.Errorf(field, "unknown field; %s", Suggest(key, slices.Sorted(maps.Keys(fields))))
		r.blame(n)
	}
}

// fieldIndexes maps a struct type to the result of FieldsOf.
var fieldIndexes sync.Map

// FieldsOf returns the index of each field of a struct that Decode fills, by its name in a file.
func FieldsOf(t reflect.Type) map[string][]int {
	if known, ok := fieldIndexes.Load(t); ok {
		return known.(map[string][]int)
	}
	fields := map[string][]int{}
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = f.Index
		}
	}
	fieldIndexes.Store(t, fields)
	return fields
}

var remedies = map[Kind]string{
	Bool:   "write one of those two words, without quotes",
	Number: "write digits, without quotes",
	List:   "write [a, b], or start each item with '- '",
	Map:    "write 'key: value' pairs, indented beneath it",
}

// Expect reports whether n is a Bool, Number, List or Map as wanted, and records an error if not.
func (r *Report) Expect(n *Node, want Kind) bool {
	if n.Kind != want {
		r.Errorf(n, "expected %s, found %s; %s", want, n.Kind, remedies[want])
	}
	return n.Kind == want
}

// WarnOfSpellings warns of each number in n that JSON cannot spell as it was typed, such as 0x1F or +34.
func (r *Report) WarnOfSpellings(n *Node) {
	n.Walk(func(n *Node) {
		if n.Kind == Number && jsonNumber(n.Text) != n.Text {
			r.Warnf(n, "%.64s is a number, which a string variable reads as %.64s; quote it if it is text",
				n.Text, jsonNumber(n.Text))
		}
	})
}

var separators = strings.NewReplacer("_", "", "-", "")

// Nearest returns the name that a wrong one may be a misspelling of, or "".
func Nearest(wrong string, names []string) string {
	fold := func(s string) string { return separators.Replace(strings.ToLower(s)) }
	given := fold(wrong[:min(len(wrong), 64)])
	best, least := "", max(2, len(given)/3)+1
	for _, name := range names {
		if d := levenshtein.Distance(given, fold(name), nil); d < least {
			best = name
			least = d
		}
	}
	return best
}

// Suggest returns the remedy for a wrong name: the nearest right one, or all of them if none is near.
func Suggest(wrong string, names []string) string {
	best := Nearest(wrong, names)
	if best == "" {
		return "use one of " + strings.Join(names, ", ")
	}
	return "did you mean " + strconv.Quote(best) + "?"
}
