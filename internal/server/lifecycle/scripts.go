package lifecycle

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"furrow/internal/core/run"
	"furrow/internal/core/tree"
	"furrow/internal/core/workspace"
	"furrow/internal/server/store"
	"furrow/internal/server/trees"
	"furrow/internal/terraform/tfmodule"
)

// scriptCode stands for the inputs whose change lets a failed script run again.
// It leaves out credentials, Secrets and the rest of a repository, since whoever changes those
// has not seen the failure. seen caches the module's digest, which takes reading the archive.
func (wtx *WorkspaceTx) scriptCode(in run.Inputs, seen *workspace.SeenModule) (string, error) {
	key := fmt.Sprintf("%q %q %q", in.Archive, in.Subdir, in.VarFiles)
	if seen.Key != key {
		digest, err := moduleDigest(wtx.Tx, wtx.Workspace.OrgID, in)
		if err != nil {
			return "", err
		}
		*seen = workspace.SeenModule{Key: key, Digest: digest}
	}
	vars := maps.Clone(in.Vars)
	maps.DeleteFunc(vars, func(name string, value json.RawMessage) bool {
		var text string
		sensitive := json.Unmarshal(value, &text) == nil && slices.Contains(in.Secrets, text)
		return sensitive || slices.Contains(in.SecretVars, name)
	})
	return digestJSON(wtx.Env, "script", run.Inputs{
		Archive:  seen.Digest,
		Subdir:   in.Subdir,
		Files:    in.Files,
		Vars:     vars,
		TextVars: in.TextVars,
		VarFiles: in.VarFiles,
	})
}

// moduleDigest stands for the files in and below the root module and the local modules that it calls,
// and for the variable files.
func moduleDigest(tx *store.Tx, orgID string, in run.Inputs) (string, error) {
	if in.Archive == "" || path.Clean(in.Subdir) == "." {
		return in.Archive, nil
	}
	code, err := trees.Open(tx, orgID, in.Archive)
	if err != nil {
		return "", fmt.Errorf("read archive %s: %w", in.Archive, err)
	}
	configuration := &trees.Configuration{Tree: code}
	if len(configuration.Names(path.Clean(in.Subdir))) == 0 {
		// The directory is a link or a pattern, which only a worker resolves.
		return in.Archive, configuration.Err
	}
	places := tfmodule.Directories(configuration, in.Subdir, in.Engine.Binary)
	if configuration.Err != nil {
		return "", configuration.Err
	}
	for _, name := range in.VarFiles {
		places = append(places, path.Join(in.Subdir, name))
	}
	files, err := filesIn(code, places)
	if err != nil {
		return "", fmt.Errorf("list the module's files: %w", err)
	}
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(sum, "%q %s\n", name, files[name])
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// filesIn returns the digests of the files that are at or below any of the places.
func filesIn(code tree.Tree, places []string) (map[string]tree.Digest, error) {
	within := func(name, dir string) bool { return dir == "." || strings.HasPrefix(name+"/", dir+"/") }
	files := map[string]tree.Digest{}
	err := code.Walk(func(name string, e tree.Entry) error {
		inside := slices.ContainsFunc(places, func(place string) bool { return within(name, place) })
		onTheWay := slices.ContainsFunc(places, func(place string) bool { return within(place, name) })
		switch {
		case inside && e.Kind.IsFile():
			files[name] = e.Digest
		case !inside && !onTheWay && e.Kind == tree.Directory:
			return fs.SkipDir
		}
		return nil
	})
	return files, err
}

// NoteScripts remembers an apply in which a script failed, and forgets it once a whole apply has succeeded.
func (wtx *WorkspaceTx) NoteScripts(r *run.Run, in run.Inputs, res run.Result) error {
	if res.Outcome == run.Succeeded && len(r.Options.Targets) == 0 && !r.Options.RefreshOnly {
		wtx.Workspace.FailedScript = nil
	}
	if !res.ScriptFailed || !r.Managed() {
		return nil
	}
	var seen workspace.SeenModule
	code, err := wtx.scriptCode(in, &seen)
	if err != nil {
		return err
	}
	wtx.Workspace.NoteFailedScript(workspace.FailedScript{
		RunID: r.ID, Message: res.Message, Code: code, Seen: seen,
		Destroy: r.Operation == run.OpTeardown, Repair: r.Operation == run.OpRepair,
	})
	return nil
}
