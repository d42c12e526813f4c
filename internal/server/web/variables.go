package web

import (
	"cmp"
	"net/http"
	"slices"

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
	stored, err := ui.service.Variables.AllVariables(r.Context(), v.caller, v.at.ref())
	return variablesTab(v, declaredVariables(v.Spec), stored), err
}

func (ui *UI) saveVariable(r *http.Request) (outcome, error) {
	ctx := r.Context()
	caller := session.Caller(r.Context())
	at := placeOf(r)
	out := outcome{To: at.url("variables")}
	if id := r.PostFormValue("id"); id != "" {
		edit := func(v *variable.Variable) error { return editVariable(r, v) }
		saved, err := ui.service.Variables.EditVariable(ctx, caller, at.ref(), id, edit)
		out.Message = savedWords(r, "Saved "+saved.Key+".", saved)
		return out, err
	}
	v, err := newVariable(r)
	if err != nil {
		return out, err
	}
	_, err = ui.service.Variables.AddVariable(ctx, caller, at.ref(), v, false)
	out.Message = "Saved " + v.Key + "."
	return out, err
}

func (ui *UI) deleteVariable(r *http.Request) (outcome, error) {
	at := placeOf(r)
	err := ui.service.Variables.DeleteVariable(r.Context(), session.Caller(r.Context()), at.ref(), r.PathValue("id"))
	return outcome{To: at.url("variables"), Message: "Deleted the variable."}, err
}
