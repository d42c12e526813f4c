package web

import (
	"net/http"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/variable"
)

// maxEditedValue is the size of the largest value that a form is filled in with.
const maxEditedValue = 16 << 10

// withheld reports whether the form for a variable starts empty, so that an empty value there means no change.
func withheld(v variable.Variable) bool { return v.Sensitive || len(v.Value) > maxEditedValue }

// postedValue drops the line break that comes with a pasted line, as `furrow variable set` does.
// A value of several lines, such as a key, keeps its final line break.
func postedValue(r *http.Request) string {
	value := asTyped(r.PostFormValue("value"))
	if line, rest, _ := strings.Cut(value, "\n"); rest == "" {
		return line
	}
	return value
}

// postedVariable returns the variable that the form describes.
func postedVariable(r *http.Request) variable.Variable {
	text := func(name string) string { return strings.TrimSpace(r.PostFormValue(name)) }
	return variable.Variable{
		Key: text("key"), Category: variable.Category(text("category")), Description: text("description"),
		Value: postedValue(r), HCL: text("hcl") != "", Sensitive: text("sensitive") != "",
	}
}

// newVariable reads the form that adds a variable.
func newVariable(r *http.Request) (variable.Variable, error) {
	v := postedVariable(r)
	if v.Sensitive && v.Value == "" {
		return v, errNoSecret(v)
	}
	return v, nil
}

// errNoSecret refuses an empty sensitive value. It is nearly always a slip, and nobody could see it afterwards.
func errNoSecret(v variable.Variable) error {
	return fault.New(fault.Invalid, "variable %s is to be sensitive, but its value is empty; enter the value", v.Key)
}

// editVariable changes those fields of v that the visitor has edited. The rest stay the same to the byte.
func editVariable(r *http.Request, v *variable.Variable) error {
	stored, posted := *v, postedVariable(r)
	if edited(r, "key") {
		v.Key = posted.Key
	}
	if edited(r, "category") {
		v.Category = posted.Category
	}
	if edited(r, "description") {
		v.Description = posted.Description
	}
	if edited(r, "hcl") {
		v.HCL = posted.HCL
	}
	v.Sensitive = stored.Sensitive || posted.Sensitive
	switch {
	case !replacesValue(r, stored):
		return nil
	case changedSinceShown(r, stored):
		return fault.New(fault.Conflict, "someone has changed the value of %s since you opened the page, "+
			"so nothing was saved; to replace their value, save again", stored.Key)
	case v.Sensitive && posted.Value == "":
		return errNoSecret(*v)
	}
	v.Value = posted.Value
	return nil
}

func replacesValue(r *http.Request, stored variable.Variable) bool {
	if withheld(stored) {
		return edited(r, "value") && postedValue(r) != ""
	}
	return edited(r, "value") && asTyped(r.PostFormValue("value")) != asTyped(stored.Value)
}

// changedSinceShown never compares with a sensitive value, which would let a form test guesses at it.
func changedSinceShown(r *http.Request, stored variable.Variable) bool {
	if !r.PostForm.Has(shownPrefix + "value") {
		return false
	}
	if withheld(stored) {
		return !showed(r, "value", "")
	}
	return !showed(r, "value", stored.Value)
}

// savedWords tells whoever has left a withheld value empty that it is kept.
func savedWords(r *http.Request, message string, saved variable.Variable) string {
	if saved.Sensitive && postedValue(r) == "" {
		return message + " Its value is unchanged."
	}
	return message
}
