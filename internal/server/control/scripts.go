package control

import (
	"encoding/json"
	"maps"
	"slices"

	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
)

// scriptCode stands for the inputs whose change lets a failed script run again.
// It leaves out credentials and Secrets, since those are rotated by someone who has not seen the failure.
func (u *unit) scriptCode(in run.Inputs) (string, error) {
	vars := maps.Clone(in.Vars)
	maps.DeleteFunc(vars, func(name string, value json.RawMessage) bool {
		var text string
		sensitive := json.Unmarshal(value, &text) == nil && slices.Contains(in.Secrets, text)
		return sensitive || slices.Contains(in.SecretVars, name)
	})
	code, err := json.Marshal(run.Inputs{Archive: in.Archive, Subdir: in.Subdir, Files: in.Files, Vars: vars, TextVars: in.TextVars, VarFiles: in.VarFiles})
	return u.s.store.Fingerprint("script", code), err
}

// loadScriptCode works out scriptCode of today's inputs, if a failed script makes it matter.
func (u *unit) loadScriptCode() (err error) {
	if u.ws.FailedScript != nil {
		u.ScriptCode, err = u.scriptCode(u.desired)
	}
	return err
}

// noteScripts remembers an apply in which a script failed, and forgets it once a whole apply has succeeded.
func (u *unit) noteScripts(r *run.Run, in run.Inputs, res run.Result) error {
	if res.Outcome == run.Succeeded && len(r.Options.Targets) == 0 && !r.Options.RefreshOnly {
		u.ws.FailedScript = nil
	}
	if !res.ScriptFailed || !r.Managed() {
		return nil
	}
	code, err := u.scriptCode(in)
	u.ws.NoteFailedScript(workspace.FailedScript{
		RunID: r.ID, Message: res.Message, Code: code, Destroy: r.Trigger == run.ByDelete, Repair: r.Trigger == run.ByRepair,
	})
	return err
}
