package gate

import (
	"fmt"
	"slices"
	"time"

	"furrow/internal/core/run"
)

// existingState stops a first apply that would create resources, although there are signs that they exist.
func (f Snapshot) existingState() *run.Gate {
	ws := f.Workspace
	if ws.AttemptedRunID != "" || ws.State.Resources > 0 || f.Plan.Counts.Add == 0 {
		return nil
	}
	sign, remedy := f.signOfState()
	if sign == "" {
		return nil
	}
	return wait(
		ExistingState,
		"The workspace has no state, but "+sign+". So its resources may exist, and would be created a second time.",
		remedy,
	)
}

func (f Snapshot) signOfState() (sign, remedy string) {
	spec, seen := f.Workspace.Spec, f.Now.Evidence
	files := seen.StateFiles
	if spec.Upload != nil {
		files = append(slices.Clone(spec.Upload.StateFiles), files...)
	}
	switch {
	case f.Orphan != nil && f.Orphan.State.Hosted():
		return "an earlier workspace of this name was deleted and left its resources behind",
			"To take over its state, run " + f.adopt("--version", f.Orphan.State.VersionID) + "."
	case f.Orphan != nil:
		return "an earlier workspace of this name was deleted and left its resources behind, with their state in " +
				f.Orphan.State.Pinned.String(),
			"To take over that state, make the module's backend, backendConfig, terraformWorkspace or stateKey name it, " +
				"and apply the document again."
	case len(files) > 0:
		return "there is a state file beside the module, " + few(files),
			"To take that state over, run " + f.adopt(files[0]) + " in the module's directory."
	case seen.ModuleHost != "":
		return "the module's cloud or remote block keeps state at " + seen.ModuleHost,
			"To take that state over, save it with `state pull > old.tfstate` in the module's directory, and run " +
				f.adopt("old.tfstate") + "."
	case spec.StateID != "":
		return "the UUID that it adopts leads to " + f.Now.Backend.String() + ", where there is none",
			"If the UUID is mistyped, correct it, and apply the document again."
	case f.Workspace.Translated:
		// converge and Firestartr always replace the module's backend, and a claim has had its state key from the
		// start. So a backend block in the module is no sign of existing state.
		return "", ""
	case seen.ModuleBackend != "" && !f.Now.Backend.FromModule:
		return fmt.Sprintf("the module's own %s backend is not used, since this workspace keeps its state in %s",
				seen.ModuleBackend, f.Now.Backend),
			"To run on the state that is there, set `backend: module`, and apply the document again."
	case spec.StateKey != "":
		return "its stateKey leads to " + f.Now.Backend.String() + ", where there is none",
			"If the key is mistyped, correct it, and apply the document again."
	case spec.TerraformWorkspace != "":
		return "terraformWorkspace " + spec.TerraformWorkspace + " names none in " + f.Now.Backend.String(),
			"If the name is mistyped, correct it, and apply the document again."
	}
	return "", ""
}

func (f Snapshot) adopt(arguments ...string) string {
	command := f.command("state adopt", arguments...)
	if !f.Now.Backend.Hosted() {
		return command + " with `backend: hosted` in the document"
	}
	return command
}

// adoptedState stops the first plan that changes resources in a state which Furrow did not write.
func (f Snapshot) adoptedState() *run.Gate {
	ws := f.Workspace
	first := ws.AttemptedRunID == ""
	// With the wrong credentials, a first plan finds everything gone, and a destroy nothing to do.
	disagrees := f.Plan.Counts.ChangesInfrastructure() || f.Plan.Counts.Forget > 0 || first && len(f.Now.Evidence.Gone) > 0
	if !ws.State.Adopted || ws.State.WentBack || !disagrees {
		return nil
	}
	if first {
		return wait(AdoptedState,
			"This is the first plan on a state that Furrow did not write, and it changes resources. "+
				"The code or variables may not be those of the last apply.",
			"If nothing should change, correct the source, vars, varFiles or engine, and apply the document again.")
	}
	if f.Run.Options.Destroy {
		return nil
	}
	return wait(AdoptedState,
		"The state has been written since Furrow last saw it, by someone else or by an apply that was lost, "+
			"and this plan changes resources. It may undo that write.",
		"To keep the change, bring it into the source or the document.")
}

func (f Snapshot) restored() *run.Gate {
	since := f.Workspace.MayLackSince
	if since.IsZero() || !f.changes() {
		return nil
	}
	return wait(Restored,
		"The server was restored from a backup of "+since.UTC().Format(time.RFC3339)+
			". This plan may undo what was applied after that, or create it a second time.",
		"If something was applied, apply today's documents, and import what the state lacks. If nothing was, run "+
			f.command("resume", "--nothing-applied-since")+".")
}

func (f Snapshot) stateWentBack() *run.Gate {
	ws := f.Workspace
	if !ws.State.WentBack || !f.changes() {
		return nil
	}
	remedy := "To go forward again, put the newest version of the state back in " + f.Now.Backend.String() +
		", and run " + f.command("sync") + "."
	switch newest := ws.State.Newest.VersionID; {
	case ws.State.Hosted() && newest != "":
		// The command names the version by ID, since a forced push may have used the same serial twice.
		remedy = "To go forward again, run " + f.command("state rollback", newest) + "."
	case ws.State.Hosted():
		remedy = "To go forward again, take the newest state from the backend that the workspace has left, " +
			"and `state push` it with the stock CLI."
	}
	return wait(StateWentBack,
		"The state has gone back to an earlier version, which may lack resources that exist. "+
			"This plan may create them a second time, or lose track of them.",
		remedy)
}

// upstreamWentBack stops a plan whose inputs changed because an upstream's state returned to an older version.
func (f Snapshot) upstreamWentBack() *run.Gate {
	if !f.changes() {
		return nil
	}
	for _, upstream := range f.WentBack {
		taken := slices.DeleteFunc(f.Workspace.Spec.VariablesFrom(upstream), func(name string) bool {
			return string(f.Now.Vars[name]) == string(f.Before.Vars[name])
		})
		if len(taken) > 0 {
			return wait(StateWentBack,
				"The state of workspace "+upstream+
					" has gone back to an earlier version, and this plan takes its older outputs for "+few(taken)+".",
				"To keep the newer ones, settle that workspace first: see `furrow get workspace "+upstream+"`.")
		}
	}
	return nil
}
