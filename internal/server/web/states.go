package web

import (
	"fmt"
	"net/http"
	"strconv"

	"github.com/a-h/templ"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/state"
	"furrow/internal/server/session"
	"furrow/internal/server/states"
)

func serialOf(v *state.Version) string { return "serial " + strconv.FormatInt(v.Serial, 10) }

func (v workspaceView) mayRollBack(to *state.Version) bool {
	return v.may(access.Write) && v.State.Hosted() && to.ID != v.State.VersionID && v.Lock == nil && v.Hold == nil
}

func (ui *UI) states(r *http.Request, v workspaceView) (templ.Component, error) {
	w, err := windowOf(r, listPageSize)
	if err != nil {
		return nil, err
	}
	versions, err := ui.service.States.StateVersions(r.Context(), v.caller, v.at.ref(), w.offset(), w.size)
	return statesTab(v, versions, w), err
}

type stateDiffView struct {
	workspaceView
	states.StateComparison
	// Whole is the address of the change, if any, whose diff is shown however long it is.
	Whole  string
	window window
}

// drawn returns the changes on this page, with their diffs.
func (v stateDiffView) drawn() []run.Change {
	var changes []run.Change
	for _, differing := range cut(v.window, v.Changes) {
		change := differing.Draw(v.Withheld)
		if change.Address != v.Whole {
			change = abridged(change)
		}
		changes = append(changes, change)
	}
	return changes
}

func (ui *UI) stateDiff(r *http.Request, ws workspaceView) (_ templ.Component, err error) {
	v, query := stateDiffView{workspaceView: ws}, r.URL.Query()
	v.window, err = windowOf(r, 2*listPageSize)
	if err != nil {
		return nil, err
	}
	id, reveal := r.PathValue("version"), query.Get("values") == "shown"
	v.StateComparison, err = ui.service.States.CompareStates(
		r.Context(), v.caller, v.at.ref(), id, query.Get("base"), reveal,
	)
	v.Whole = query.Get("whole")
	return stateDiffTab(v), err
}

func (ui *UI) stateFile(w http.ResponseWriter, r *http.Request) error {
	at, id := placeOf(r), r.PathValue("version")
	raw, err := ui.service.States.PullState(r.Context(), session.Caller(r.Context()), at.ref(), id)
	if err == nil {
		attach(w, id+".tfstate")
		_, _ = w.Write(raw) // A client that has gone cannot be told.
	}
	return err
}

func (ui *UI) rollBack(r *http.Request) (outcome, error) {
	at := placeOf(r)
	made, err := ui.service.States.Rollback(r.Context(), session.Caller(r.Context()), at.ref(), r.PathValue("version"))
	return outcome{
		To:      at.url("states"),
		Message: fmt.Sprintf("Serial %d is now current: %s.", made.Serial, made.Note),
	}, err
}
