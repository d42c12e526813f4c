package dispatch

import (
	"maps"
	"slices"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/protocol"
	"furrow/internal/server/inputs"
	"furrow/internal/server/store"
	"furrow/internal/server/usecase"
)

// grantApplyEnv adds what Profiles give to applies only, if the job is one that writes the workspace's state.
// A module's tests do not get it: they run code that nobody has approved.
func grantApplyEnv(tx *store.Tx, job *store.Job, ws *workspace.Workspace, described *protocol.RunJob) error {
	if job.Kind != protocol.JobApply && job.Kind != protocol.JobMigrate {
		return nil
	}
	sources, err := inputs.LoadEnvSources(tx, ws)
	if err != nil {
		return err
	}
	in := &described.Inputs
	if !in.HasApplyEnv && !sources.HasApplyEnv() {
		return nil
	}
	granted, blocker := sources.ApplyEnv()
	if blocker != nil {
		return fault.New(fault.Conflict, "Nothing was applied, because the credentials for applies are missing. %s",
			blocker.Message)
	}
	if len(granted.Env) == 0 {
		return nil
	}
	in.Env = usecase.MergeMaps(in.Env, granted.Env)
	in.Secrets = append(in.Secrets, granted.Secrets...)
	described.ApplySecrets = granted.Secrets
	names := slices.Sorted(maps.Keys(granted.Env))
	described.Notes = append(described.Notes, "Profiles give these to applies only: "+strings.Join(names, ", ")+".")
	return nil
}
