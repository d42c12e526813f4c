package gate

import (
	"maps"
	"slices"

	"furrow/internal/core/run"
)

// resourcesVanished stops a plan that finds resources gone right after the account, region or credentials changed. Even
// an empty plan waits: applying it would drop the resources from state, and a delete would then succeed.
func (f Snapshot) resourcesVanished() *run.Gate {
	moved, rotated := f.changedSettings()
	var gone []string
	for _, provider := range f.Now.Evidence.Gone {
		// A rotated key must not block the repair of a resource that was really deleted.
		if len(moved) > 0 || len(rotated) > 0 && provider.All {
			gone = append(gone, provider.Addresses...)
		}
	}
	if len(gone) == 0 {
		return nil
	}
	outcome := "They would be tracked nowhere, and created again in the new place."
	remedy := "If they still exist, undo that change. To move them, destroy them with the old settings first."
	if f.Run.Options.Destroy {
		outcome = "The workspace would be deleted while they live on."
		remedy = "If they still exist, undo that change, and the destroy is planned again."
	}
	return wait(ResourcesVanished,
		"The plan cannot find "+few(gone)+". Since they were last seen, this has changed: "+few(append(moved, rotated...))+
			". They may only be in another account or region. "+outcome,
		remedy)
}

// changedSettings names the settings that have changed since the resources were last seen. moved are those that choose
// where the provider looks, such as a region. rotated are those that only might, such as a secret's value.
func (f Snapshot) changedSettings() (moved, rotated []string) {
	now, before := f.Now.Evidence, f.Before.Evidence
	if f.Workspace.AttemptedRunID == "" {
		return nil, nil
	}
	if before.Environment != nil {
		moved, rotated = compare(before.Environment, now.Environment)
	} else if !maps.Equal(f.Before.Env, f.Now.Env) {
		moved = append(moved, "the environment")
	}
	if before.Providers != nil {
		movedBlocks, rotatedBlocks := compare(before.Providers, now.Providers)
		return append(moved, movedBlocks...), append(rotated, rotatedBlocks...)
	}
	// The last apply was the first release's, which recorded no provider's settings.
	if !f.Before.SameCode(f.Now.Inputs) || f.Before.Providers != f.Now.Providers {
		moved = append(moved, "the code or variables")
	}
	return moved, rotated
}

func compare(before, now []run.Setting) (moved, rotated []string) {
	for _, s := range now {
		i := indexOf(before, s.Name)
		switch {
		case i >= 0 && before[i].Digest == s.Digest:
		// A secret that was not there before is another source of credentials.
		case s.Place || s.Secret && i < 0:
			moved = append(moved, s.Name)
		default:
			rotated = append(rotated, s.Name)
		}
	}
	for _, s := range before {
		switch {
		case indexOf(now, s.Name) >= 0:
		case s.Place || s.Secret:
			moved = append(moved, s.Name)
		default:
			rotated = append(rotated, s.Name)
		}
	}
	return moved, rotated
}

func indexOf(settings []run.Setting, name string) int {
	return slices.IndexFunc(settings, func(s run.Setting) bool { return s.Name == name })
}
