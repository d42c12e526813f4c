package planjson

import (
	"fmt"
	"slices"
	"strings"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
)

// Options say how a plan is described.
type Options struct {
	// Masker has the secrets to hide, beside what the plan and the schemas call sensitive.
	Masker *mask.Masker
	// Schemas returns the output of `providers schema -json`. It is called at most once, and only if a resource
	// is listed. Without a schema, a list cannot be told from a set, so elements that differ are shown whole.
	Schemas func() []byte
	// RefreshOnly says that the plan was made with -refresh-only, which its JSON does not tell.
	RefreshOnly bool
	// NoAsides leaves out reads, invocations, and what has changed outside.
	NoAsides bool
}

// Summarize is Describe with no schemas.
func Summarize(showJSON []byte, m *mask.Masker) (run.Plan, error) {
	return Describe(showJSON, Options{Masker: m})
}

// Describe lists, counts and draws the changes in the output of `show -json`. A deposed object has the
// address that the engine prints for it. HasChanges is true if any change is listed; a caller that
// has the engine's exit code should prefer that, which also knows of reads and refresh-only plans.
func Describe(showJSON []byte, o Options) (run.Plan, error) {
	p, err := parsePlan(showJSON)
	if err != nil {
		return run.Plan{}, err
	}
	d := describer{Options: o}
	var described run.Plan
	var reads []resourceChange
	for _, r := range p.ResourceChanges {
		if r.Mode == "data" && slices.Equal(r.Change.Actions, []string{"read"}) {
			reads = append(reads, r)
		}
		if r.Mode != "managed" {
			continue
		}
		action, err := r.action()
		if err != nil {
			return run.Plan{}, fmt.Errorf("%s: %w", d.address(r), err)
		}
		if action != "" {
			count(&described.Counts, r)
			described.Changes = append(described.Changes, d.resource(r, action))
		}
	}
	for _, name := range p.outputNames() {
		c := p.OutputChanges[name]
		action, err := c.action()
		if err != nil {
			return run.Plan{}, fmt.Errorf("%s%s: %w", run.OutputPrefix, name, err)
		}
		if action != "" {
			described.Counts.Outputs++
			described.Changes = append(described.Changes, d.output(name, action, c))
		}
	}
	described.HasChanges = len(described.Changes) > 0
	if o.NoAsides {
		return described, nil
	}
	for _, r := range reads {
		described.Asides = append(described.Asides, d.resource(r, run.Read))
	}
	d.addInvocations(&described, p)
	d.addOutside(&described, p)
	return described, nil
}

// addInvocations lists each of the providers' actions that the apply invokes, once however often it is triggered.
func (d *describer) addInvocations(described *run.Plan, p plan) {
	listed := map[string]bool{}
	for _, action := range p.ActionInvocations {
		if listed[action.Address] {
			continue
		}
		listed[action.Address] = true
		r := resourceChange{Address: action.Address, Mode: actionMode, Type: action.Type, ProviderName: action.ProviderName}
		r.Change = change{
			After:          action.ConfigValues,
			AfterSensitive: action.ConfigSensitive,
			AfterUnknown:   action.ConfigUnknown,
		}
		described.Asides = append(described.Asides, d.resource(r, run.Invoke))
	}
}

// addOutside lists what the refresh found. Like the engines, an ordinary plan lists
// only the resources that its changes may depend on.
func (d *describer) addOutside(described *run.Plan, p plan) {
	relevant := map[string]bool{}
	for _, attribute := range p.RelevantAttributes {
		relevant[attribute.Resource] = described.HasChanges
	}
	for _, r := range p.ResourceDrift {
		if r.Mode != "managed" || !d.RefreshOnly && !relevant[r.Address] {
			continue
		}
		action := run.ChangedOutside
		switch {
		case slices.Contains(r.Change.Actions, "delete"):
			action = run.DeletedOutside
		case slices.Contains(r.Change.Actions, "no-op"):
			if !d.RefreshOnly || !r.moved() {
				continue
			}
			action = run.Move
		}
		described.Asides = append(described.Asides, d.resource(r, action))
		if d.RefreshOnly && action != run.Move {
			described.Counts.Refresh++
		}
		if d.RefreshOnly && r.moved() {
			described.Counts.Move++
		}
	}
}

func (r resourceChange) moved() bool {
	return r.PreviousAddress != "" && r.PreviousAddress != r.Address
}

// action returns "" if nothing happens to the resource instance.
func (r resourceChange) action() (run.Action, error) {
	action, err := r.Change.action()
	switch {
	case action != "" || err != nil:
		return action, err
	case r.Change.Importing != nil:
		return run.Import, nil
	case r.moved():
		return run.Move, nil
	}
	return "", nil
}

func (c change) action() (run.Action, error) {
	switch actions := strings.Join(c.Actions, ","); actions {
	case "no-op":
		return "", nil
	case "create", "update", "delete", "forget":
		return run.Action(actions), nil
	case "delete,create", "create,delete", "forget,create", "create,forget":
		return run.Replace, nil
	default:
		// Guessing could let a destructive change past its approval.
		return "", fmt.Errorf("the planned action %q is not understood", actions)
	}
}

func count(counts *run.Counts, r resourceChange) {
	if r.Change.Importing != nil {
		counts.Import++
	}
	if r.moved() {
		counts.Move++
	}
	for _, action := range r.Change.Actions {
		switch action {
		case "create":
			counts.Add++
		case "update":
			counts.Change++
		case "delete":
			counts.Destroy++
		case "forget":
			counts.Forget++
		}
	}
}
