package lifecycle

import (
	"encoding/json"
	"maps"
	"slices"

	"furrow/internal/core/affected"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// scriptCode stands for the inputs, apart from the source's files, whose change lets a failed script run again.
// It leaves out credentials and Secrets, since whoever changes those has not seen the failure.
func (wtx *WorkspaceTx) scriptCode(in run.Inputs) (string, error) {
	vars := maps.Clone(in.Vars)
	maps.DeleteFunc(vars, func(name string, value json.RawMessage) bool {
		var text string
		sensitive := json.Unmarshal(value, &text) == nil && slices.Contains(in.Secrets, text)
		return sensitive || slices.Contains(in.SecretVars, name)
	})
	return digestJSON(wtx.Env, "script", run.Inputs{
		Subdir:   in.Subdir,
		Files:    in.Files,
		Vars:     vars,
		TextVars: in.TextVars,
		VarFiles: in.VarFiles,
	})
}

// repeatsFailedScript reports whether a run with the inputs would run the workspace's failed script just as before.
func (wtx *WorkspaceTx) repeatsFailedScript(in run.Inputs) (bool, error) {
	ws := wtx.Workspace
	failed := ws.FailedScript
	if failed == nil {
		return false, nil
	}
	code, err := wtx.scriptCode(in)
	if err != nil || code != failed.Code {
		return false, err
	}
	mended, err := affected.Touched(failed.Reads, ws.Spec.Paths, failed.Copy, affected.CopyOf(in), wtx.differ())
	return !mended, err
}

// NoteScripts remembers an apply in which a script failed, and forgets it once a whole apply has succeeded.
func (wtx *WorkspaceTx) NoteScripts(r *run.Run, in run.Inputs, res run.Result) error {
	ws := wtx.Workspace
	if res.Outcome == run.Succeeded && len(r.Options.Targets) == 0 && !r.Options.RefreshOnly {
		ws.FailedScript = nil
	}
	if !res.ScriptFailed || !r.Managed() {
		return nil
	}
	again, err := wtx.repeatsFailedScript(in)
	if err != nil {
		return err
	}
	code, err := wtx.scriptCode(in)
	if err != nil {
		return err
	}
	ws.NoteFailedScript(workspace.FailedScript{
		RunID: r.ID, Message: res.Message, Code: code,
		Copy: affected.CopyOf(in), Reads: ws.Code.ScriptReads(in, res.Reads),
		Destroy: r.Operation == run.OpTeardown, Repair: r.Operation == run.OpRepair,
	}, again)
	return nil
}
