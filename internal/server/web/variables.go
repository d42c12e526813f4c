package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"furrow/internal/core/variable"
	"furrow/internal/core/workspace"
	"furrow/internal/server/session"
)

// declaredVariable is one that a spec gives: a value, or where it comes from.
type declaredVariable struct {
	Name, Value string
	From        workspace.Ref
}

func declaredVariables(spec workspace.Spec) (all []declaredVariable) {
	for name, value := range spec.Vars {
		all = append(all, declaredVariable{Name: name, Value: readable(value)})
	}
	for name, text := range spec.TextVars {
		all = append(all, declaredVariable{Name: name, Value: text})
	}
	for name, ref := range spec.VarsFrom {
		all = append(all, declaredVariable{Name: name, From: ref})
	}
	for name, ref := range spec.Refs {
		all = append(all, declaredVariable{Name: "refs." + name, From: ref})
	}
	slices.SortFunc(all, func(a, b declaredVariable) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func (ui *UI) variables(r *http.Request, v workspaceView) (templ.Component, error) {
	stored, err := ui.service.AllVariables(r.Context(), v.caller, v.at.ref())
	return variablesTab(v, declaredVariables(v.Spec), stored), err
}

// maxEditedValue is the size of the largest value that a form is filled in with.
const maxEditedValue = 16 << 10

// withheld reports whether the form for a variable starts empty, so that an empty value there means no change.
func withheld(v variable.Variable) bool { return v.Sensitive || len(v.Value) > maxEditedValue }

// asTyped undoes what a browser does to the ends of lines in a text area.
func asTyped(text string) string { return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) }

// fillVariable changes v as the form says. A value that was not touched stays the same to the byte.
func fillVariable(r *http.Request, v *variable.Variable) {
	if value := asTyped(r.PostFormValue("value")); value != asTyped(v.Value) && (value != "" || !withheld(*v)) {
		v.Value = value
	}
	text := func(name string) string { return strings.TrimSpace(r.PostFormValue(name)) }
	v.Key, v.Category, v.Description = text("key"), variable.Category(text("category")), text("description")
	v.HCL, v.Sensitive = text("hcl") != "", v.Sensitive || text("sensitive") != ""
}

func (ui *UI) saveVariable(r *http.Request) (out outcome, err error) {
	ctx, caller, at := r.Context(), session.Caller(r.Context()), placeOf(r)
	var saved variable.Variable
	if id := r.PostFormValue("id"); id == "" {
		fillVariable(r, &saved)
		saved, err = ui.service.AddVariable(ctx, caller, at.ref(), saved, false)
	} else {
		saved, err = ui.service.EditVariable(ctx, caller, at.ref(), id, func(v *variable.Variable) { fillVariable(r, v) })
	}
	return outcome{To: at.url("variables"), Message: "Saved " + saved.Key + "."}, err
}

func (ui *UI) deleteVariable(r *http.Request) (outcome, error) {
	at := placeOf(r)
	err := ui.service.DeleteVariable(r.Context(), session.Caller(r.Context()), at.ref(), r.PathValue("id"))
	return outcome{To: at.url("variables"), Message: "Deleted the variable."}, err
}
