package planjson

import (
	"fmt"
	"strings"

	"furrow/internal/core/mask"
	"furrow/internal/core/run"
)

// Summarize lists and counts the changes in the output of `show -json`. A deposed object has the
// address that the engine prints for it. HasChanges is true if any change is listed; a caller that
// has the engine's exit code should prefer that, which also knows of reads and refresh-only plans.
func Summarize(showJSON []byte, m *mask.Masker) (run.Plan, error) {
	p, err := parsePlan(showJSON)
	if err != nil {
		return run.Plan{}, err
	}
	var summary run.Plan
	for _, r := range p.ResourceChanges {
		if r.Mode != "managed" {
			continue
		}
		address := instanceAddress(maskAddress(r.Address, m), r.Deposed)
		action, err := r.action()
		if err != nil {
			return run.Plan{}, fmt.Errorf("%s: %w", address, err)
		}
		count(&summary.Counts, r.Change)
		if action != "" {
			summary.Changes = append(summary.Changes, describe(address, action, r.Change, nil, m))
		}
	}
	for _, name := range p.outputNames() {
		address, c := run.OutputPrefix+name, p.OutputChanges[name]
		action, err := c.action()
		if err != nil {
			return run.Plan{}, fmt.Errorf("%s: %w", address, err)
		}
		if action != "" {
			summary.Changes = append(summary.Changes, describe(address, action, c, []string{"value"}, m))
		}
	}
	summary.HasChanges = len(summary.Changes) > 0
	return summary, nil
}

func describe(address string, action run.Action, c change, root []string, m *mask.Masker) run.Change {
	described := run.Change{Address: address, Action: action}
	if action == run.Update || action == run.Replace {
		described.Attributes = differences(c, root, m)
	}
	return described
}

// action returns "" if nothing happens to the resource instance.
func (r resourceChange) action() (run.Action, error) {
	action, err := r.Change.action()
	switch {
	case action != "" || err != nil:
		return action, err
	case r.Change.Importing != nil:
		return run.Import, nil
	case r.PreviousAddress != "" && r.PreviousAddress != r.Address:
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

func count(counts *run.Counts, c change) {
	if c.Importing != nil {
		counts.Import++
	}
	for _, action := range c.Actions {
		switch action {
		case "create":
			counts.Add++
		case "update":
			counts.Change++
		case "delete":
			counts.Destroy++
		}
	}
}
