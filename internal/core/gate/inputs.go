package gate

import (
	"maps"
	"slices"

	"furrow/internal/core/run"
)

// inputLost stops a plan in which a variable has lost its value by what looks like an accident.
func (f Snapshot) inputLost() *run.Gate {
	destroyed := f.Workspace.Applied == nil && f.Workspace.State.Empty
	if !f.changes() || f.Run.Options.Destroy || destroyed {
		return nil
	}
	var taken, dropped []string
	given, wasGiven := f.Now.VariableNames(), f.Before.VariableNames()
	for _, name := range slices.Sorted(maps.Keys(f.Now.Evidence.Variables)) {
		now := f.Now.Evidence.Variables[name]
		before, seen := f.Before.Evidence.Variables[name]
		switch {
		case slices.Contains(given, name), now.Digest != "" && now.Digest == before.Digest:
		case slices.Contains(wasGiven, name) && !slices.Contains(f.Before.OwnVars, name):
			taken = append(taken, name)
		case slices.Contains(wasGiven, name), seen && !before.Defaulted && now.Defaulted:
			dropped = append(dropped, name)
		}
	}
	strangers := slices.DeleteFunc(slices.Clone(f.Now.Evidence.Undeclared), func(name string) bool {
		return slices.Contains(f.Before.Evidence.Undeclared, name) || slices.Contains(wasGiven, name)
	})
	switch lost := slices.Concat(taken, dropped); {
	case len(lost) > 0 && len(strangers) > 0:
		return wait(InputLost,
			"The last apply gave a value to "+few(lost)+", and this plan falls back to the module's. It sets "+few(strangers)+
				" instead, which the module does not declare.",
			"If that is a typing mistake, correct it.")
	case len(taken) > 0:
		return wait(InputLost,
			"The last apply gave a value to "+few(taken)+
				", through a variable set, a Profile or -var. That is gone, and this plan falls back to the module's.",
			"To keep the value, put it in spec.vars, or run "+f.command("var set", taken[0], "VALUE")+".")
	}
	return nil
}

// upgraded stops the first plan in which a variable gets another value only because Furrow is newer.
func (f Snapshot) upgraded() *run.Gate {
	if !f.changes() || f.Workspace.AttemptedRunID == "" || f.Before.TypedDigits {
		return nil
	}
	reread := slices.DeleteFunc(slices.Clone(f.Now.Evidence.Reread), func(name string) bool {
		return string(f.Now.Vars[name]) != string(f.Before.Vars[name])
	})
	if len(reread) == 0 {
		return nil
	}
	return wait(Upgraded,
		"This version of Furrow gives another value to "+few(reread)+
			" than the one that last applied: a string keeps its digits as typed, so 1.10 is no longer 1.1, "+
			"and the TFC_ variables are set.",
		"To keep the earlier value, write it out in spec.vars.")
}
