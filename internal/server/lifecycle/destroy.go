package lifecycle

import (
	"cmp"
	"encoding/json"

	"furrow/internal/core/resolve"
	"furrow/internal/core/run"
	"furrow/internal/core/source"
)

// reasonMayBeProtected is the reason of a destroy plan that waits because newer code could not be read.
const reasonMayBeProtected = "MayBeProtected"

// DeclaredCode returns the latest copy of the spec's code, whose archive is empty if there is none.
// The obstacle is a fetch that is under way. One that has failed is none: a delete works after its repository is gone.
func (wtx *WorkspaceTx) DeclaredCode() (run.Code, *resolve.Blocker, error) {
	spec := wtx.Workspace.Spec
	in := run.Inputs{Archive: wtx.Workspace.Archive, Files: spec.Files}
	if spec.Upload != nil {
		in.Subdir = spec.Upload.Subdir
	}
	if spec.Upload != nil || spec.Source == "" {
		return in.Code(), nil, nil
	}
	address, err := source.Parse(spec.Source)
	if err != nil {
		return run.Code{}, nil, err
	}
	fetching, err := wtx.useSource(address, &in)
	if fetching != nil && !fetching.Busy {
		fetching = nil
	}
	return in.Code(), fetching, err
}

// loadDestroy works out a destroy's inputs: those of the last attempted apply, and the spec's code if that is newer.
func (wtx *WorkspaceTx) loadDestroy() (err error) {
	wtx.Desired, err = wtx.reuse(wtx.Workspace.AttemptedRunID)
	if err != nil {
		return err
	}
	wtx.Desired.Newer = nil
	wtx.Blocker = wtx.Sources.NoPool
	if wtx.Workspace.NothingToDestroy() {
		return nil
	}
	code, fetching, err := wtx.DeclaredCode()
	wtx.Blocker = cmp.Or(wtx.Blocker, fetching)
	if err != nil || code.Archive == "" || code.Equal(wtx.Desired.Code()) {
		return err
	}
	wtx.Desired.Newer = &code
	encoded, err := json.Marshal(code)
	wtx.NewerCode = wtx.Env.Store.Fingerprint("inputs", encoded)
	return err
}

// JudgeDestroy fails a destroy's plan that the workspace's newer code forbids, and makes it wait if that cannot be
// told.
func (wtx *WorkspaceTx) JudgeDestroy(r *run.Run, in run.Inputs, res *run.Result) {
	if !r.Options.Destroy || in.Newer == nil || res.Evidence == nil {
		return
	}
	var destroyed []string
	for _, change := range res.Plan.Changes {
		if change.Destroys() {
			destroyed = append(destroyed, change.Address)
		}
	}
	first := func(rule run.ProtectionRule) string {
		return run.FirstProtected(res.Evidence.Protected, rule, destroyed)
	}
	if why := cmp.Or(first(run.PreventDestroy), first(run.ForgetOnly)); why != "" {
		res.Outcome = run.Failed
		res.Terminal = true
		res.Message = "The destroy is refused, and nothing was destroyed: in code that has not been applied yet, " + why + "."
		return
	}
	why := first(run.MayProtect)
	if why == "" {
		return
	}
	doubt := run.Gate{
		Reason:  reasonMayBeProtected,
		Message: "In code that has not been applied yet, " + why + ".",
		Remedy:  "To keep the resources, run " + wtx.Workspace.CancelDeleteCommand() + ".",
	}
	if r.Managed() {
		r.Gates = append(r.Gates, doubt)
	} else {
		r.Warnings = append(r.Warnings, doubt.Reason+": "+doubt.Message)
	}
}
