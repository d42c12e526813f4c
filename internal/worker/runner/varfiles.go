package runner

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/worker/workdir"
)

// varFileFlags returns the options that give the engine the run's variables. Later files win.
func (j *engineSession) varFileFlags() []string {
	var flags []string
	for _, name := range j.Inputs.VarFiles {
		flags = append(flags, "-var-file="+name)
	}
	return append(flags, "-var-file="+j.progress.Work.Path(varFile))
}

// checkVarFiles refuses a variable file that is not in the configuration, where a check could not see it change.
func (j *configuration) checkVarFiles() error {
	tree := j.progress.Work.Path(workdir.Tree)
	for _, name := range j.Inputs.VarFiles {
		path, err := filepath.EvalSymlinks(j.progress.Root + "/" + name)
		if err != nil || !strings.HasPrefix(path, tree+"/") {
			return fault.New(fault.Invalid, "spec.varFiles names %s, which is not in the configuration; %s",
				name, j.varFileRemedy(name))
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return fault.New(fault.Invalid, "spec.varFiles names %s, which is not a file; name each file in it", name)
		}
		if err := j.checkJSONVarFile(name, path); err != nil {
			return err
		}
	}
	return nil
}

// varFileRemedy says what to do about a missing file. In a monorepo, its path is often given from the top.
func (j *configuration) varFileRemedy(name string) string {
	const general = "give its path relative to the root module, and see that it is committed"
	if !filepath.IsLocal(name) {
		return general
	}
	fromTop := filepath.Join(j.progress.Work.Path(workdir.Tree), name)
	if _, err := j.files().ReadFile(fromTop); err != nil {
		return general
	}
	meant, err := filepath.Rel(j.progress.Root, fromTop)
	if err != nil {
		return general
	}
	return "paths are relative to the root module, so write " + meant
}

// checkJSONVarFile names a byte-order mark. The engines refuse one in JSON, with an error about a character that nobody
// can see.
func (j *configuration) checkJSONVarFile(name, path string) error {
	if !strings.HasSuffix(name, ".json") {
		return nil
	}
	content, err := j.files().ReadFile(path)
	if err != nil {
		return err
	}
	if bytes.HasPrefix(content, []byte("\ufeff")) {
		return fault.New(fault.Invalid,
			"%s begins with a byte-order mark, which the engines do not take in JSON; save it as UTF-8 without one", name)
	}
	return nil
}
