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

// postedVariable reads the fields of variableFields.
func postedVariable(r *http.Request) variable.Variable {
	return variable.Variable{
		Key: strings.TrimSpace(r.PostFormValue("key")), Category: variable.Category(r.PostFormValue("category")),
		// Browsers send every line break as CR LF.
		Value: strings.ReplaceAll(r.PostFormValue("value"), "\r\n", "\n"), Description: r.PostFormValue("description"),
		HCL: r.PostFormValue("hcl") != "", Sensitive: r.PostFormValue("sensitive") != "",
	}
}

func (ui *UI) saveVariable(r *http.Request) (out outcome, err error) {
	ctx, caller, at, posted := r.Context(), session.Caller(r.Context()), placeOf(r), postedVariable(r)
	if id := r.PostFormValue("id"); id == "" {
		_, err = ui.service.AddVariable(ctx, caller, at.ref(), posted, false)
	} else {
		_, err = ui.service.EditVariable(ctx, caller, at.ref(), id, func(v *variable.Variable) {
			if v.Sensitive && posted.Value == "" {
				posted.Value = v.Value
			}
			posted.ID = v.ID
			*v = posted
		})
	}
	return outcome{To: at.url("variables"), Message: "Saved " + posted.Key + "."}, err
}

func (ui *UI) deleteVariable(r *http.Request) (outcome, error) {
	at := placeOf(r)
	err := ui.service.DeleteVariable(r.Context(), session.Caller(r.Context()), at.ref(), r.PathValue("id"))
	return outcome{To: at.url("variables"), Message: "Deleted the variable."}, err
}
