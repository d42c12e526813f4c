package api

import (
	"context"

	"furrow/internal/core/access"
	"furrow/internal/core/run"
	"furrow/internal/core/variable"
	"furrow/internal/protocol"
)

type namedBody[T any] struct {
	Named
	Body T
}

type namedPage struct {
	Named
	Paged
}

type namedItem struct {
	Named
	ID string `path:"id"`
}

type checkQuery struct {
	Named
	Full   bool `query:"full" doc:"Make a full plan, even if a replay would do."`
	Repair bool `query:"repair" doc:"Repair what it finds, whatever the sync policy says."`
}

type workspaceAction struct {
	Named
	Action protocol.WorkspaceAction `path:"action" enum:"pause,resume,resume-current,retry,release,cancel-check" doc:"resume-current also says that nothing was applied since the backup that it was restored from."`
}

func (a api) workspaceRoutes() {
	route(a, "POST workspaces/{name}/actions/{action}", "act-on-workspace",
		"Pause, resume or retry a workspace, or release its hold",
		func(ctx context.Context, c access.Caller, in *workspaceAction) (protocol.Workspace, error) {
			return a.Workspaces.Act(ctx, c, in.ref(), in.Action)
		})
	route(a, "GET workspaces/{name}/recovery", "get-recovery", "Read why a workspace is held",
		func(ctx context.Context, c access.Caller, in *Named) (protocol.Recovery, error) {
			return a.States.Recovery(ctx, c, in.ref())
		})
	route(a, "POST workspaces/{name}/checks", "start-check", "Check for drift now",
		func(ctx context.Context, c access.Caller, in *checkQuery) (protocol.SyncResult, error) {
			start := a.Workspaces.StartSync
			if in.Repair {
				start = a.Workspaces.StartRepair
			}
			ticket, err := start(ctx, c, in.ref(), in.Full)
			if err != nil {
				return protocol.SyncResult{}, err
			}
			waiting, err := a.Workspaces.WhyCheckWaits(ctx, c, in.ref())
			return protocol.SyncResult{Ticket: ticket, Waiting: waiting}, err
		})
	route(a, "POST workspaces/{name}/plans", "start-plan", "Start a speculative plan of the spec, or of the latest upload",
		func(ctx context.Context, c access.Caller, in *Named) (protocol.Run, error) {
			return a.Runs.Plan(ctx, c, in.ref())
		})
	route(a, "GET workspaces/{name}/checks/{id}", "await-check", "Wait some seconds for a check's verdict",
		func(ctx context.Context, c access.Caller, in *namedItem) (protocol.SyncResult, error) {
			return a.Workspaces.AwaitSync(ctx, c, in.ref(), in.ID)
		})
	route(a, "GET workspaces/{name}/variables", "list-variables", "List a workspace's variables",
		func(ctx context.Context, c access.Caller, in *Named) (protocol.Page[variable.Variable], error) {
			all, err := a.Variables.Variables(ctx, c, in.ref())
			return protocol.Page[variable.Variable]{Items: all}, err
		})
	route(a, "POST workspaces/{name}/variables", "set-variable",
		"Add a variable, or replace the one with its key and category",
		func(ctx context.Context, c access.Caller, in *namedBody[variable.Variable]) (variable.Variable, error) {
			return a.Variables.AddVariable(ctx, c, in.ref(), in.Body, true)
		})
	route(a, "DELETE workspaces/{name}/variables/{id}", "delete-variable", "Delete a variable",
		func(ctx context.Context, c access.Caller, in *namedItem) (none, error) {
			return none{}, a.Variables.DeleteVariable(ctx, c, in.ref(), in.ID)
		})
}

type stateQuery struct {
	Named
	Version string `query:"version" doc:"A state version's ID, which outlives its workspace. Default: the current one"`
}

type outputQuery struct {
	Named
	Output string `query:"output" doc:"Read only the output of this name."`
	Masked bool   `query:"masked" doc:"Give null for each sensitive value, so that nothing is revealed."`
}

func (a api) stateRoutes() {
	a.sharingRoutes()
	route(a, "GET workspaces/{name}/outputs", "get-outputs",
		"Read a workspace's outputs, and with plan access sensitive ones",
		func(ctx context.Context, c access.Caller, in *outputQuery) (protocol.Outputs, error) {
			return a.States.Outputs(ctx, c, in.ref(), protocol.OutputQuery{Name: in.Output, Masked: in.Masked})
		})
	route(a, "GET workspaces/{name}/resources", "list-resources", "List what is in a workspace's state",
		func(ctx context.Context, c access.Caller, in *Named) (protocol.Resources, error) {
			return a.Operations.Resources(ctx, c, in.ref())
		})
	route(a, "GET workspaces/{name}/state-versions", "list-state-versions", "List hosted state versions, newest first",
		func(ctx context.Context, c access.Caller, in *namedPage) (protocol.Page[protocol.StateVersion], error) {
			return a.States.ListStateVersions(ctx, c, in.ref(), in.After)
		})
	route(a, "GET workspaces/{name}/state", "pull-state", "Read a hosted state file",
		func(ctx context.Context, c access.Caller, in *stateQuery) ([]byte, error) {
			return a.States.PullState(ctx, c, in.ref(), in.Version)
		})
	route(a, "POST workspaces/{name}/state/adopt", "adopt-state",
		"Give a workspace that manages nothing a state that exists",
		func(ctx context.Context, c access.Caller, in *namedBody[protocol.AdoptRequest]) (protocol.StateVersion, error) {
			return a.States.AdoptState(ctx, c, in.ref(), in.Body.State, in.Body.Version)
		})
	route(a, "POST workspaces/{name}/state/rollback", "roll-back-state", "Make a copy of an earlier state version current",
		func(ctx context.Context, c access.Caller, in *namedBody[protocol.RollbackRequest]) (protocol.StateVersion, error) {
			return a.States.Rollback(ctx, c, in.ref(), in.Body.Version)
		})
	route(a, "POST workspaces/{name}/state/migrate", "migrate-state",
		"Move state to where the workspace's profiles now say",
		func(ctx context.Context, c access.Caller, in *namedBody[protocol.MigrateRequest]) (protocol.MigrateResponse, error) {
			return a.States.Migrate(ctx, c, in.ref(), in.Body)
		})
}

// RunPath names a run.
type RunPath struct {
	InOrg
	ID string `path:"id"`
}

type runAction struct {
	RunPath
	Action protocol.RunAction `path:"action" enum:"approve,discard,cancel,force-cancel"`
}

type logQuery struct {
	RunPath
	Phase  run.Phase `path:"phase" enum:"plan,apply"`
	Offset int64     `query:"offset" minimum:"0"`
	Wait   bool      `query:"wait" doc:"Hold an empty answer for some seconds."`
}

func (a api) runRoutes() {
	route(a, "GET workspaces/{name}/runs", "list-runs", "List a workspace's runs, newest first",
		func(ctx context.Context, c access.Caller, in *namedPage) (protocol.Page[protocol.Run], error) {
			return a.Runs.ListRuns(ctx, c, in.ref(), in.After)
		})
	route(a, "POST workspaces/{name}/runs", "request-run", "Ask for a run of a declared workspace now",
		func(ctx context.Context, c access.Caller, in *namedBody[protocol.RunOptions]) (protocol.Workspace, error) {
			return a.Workspaces.RequestRun(ctx, c, in.ref(), in.Body)
		})
	route(a, "GET runs/{id}", "get-run", "Read a run, with its planned changes",
		func(ctx context.Context, c access.Caller, in *RunPath) (protocol.Run, error) {
			return a.Runs.DescribeRun(ctx, c, in.ID)
		})
	route(a, "POST runs/{id}/actions/{action}", "act-on-run", "Approve, discard or cancel a run",
		func(ctx context.Context, c access.Caller, in *runAction) (protocol.Run, error) {
			if err := a.Runs.ActOnRun(ctx, c, in.ID, in.Action); err != nil {
				return protocol.Run{}, err
			}
			return a.Runs.DescribeRun(ctx, c, in.ID)
		})
	route(a, "GET runs/{id}/logs/{phase}", "read-log", "Read a part of a run's log",
		func(ctx context.Context, c access.Caller, in *logQuery) (protocol.Log, error) {
			return a.Runs.RunLog(ctx, c, in.ID, in.Phase, in.Offset, in.Wait)
		})
}
