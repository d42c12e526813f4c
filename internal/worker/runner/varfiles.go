package runner

import (
	"os"
	"path/filepath"
	"strings"

	"furrow/internal/core/fault"
)

// varFileFlags returns the options that give the engine the run's variables. Later files win.
func (j *job) varFileFlags() []string {
	var flags []string
	for _, name := range j.Inputs.VarFiles {
		flags = append(flags, "-var-file="+name)
	}
	return append(flags, "-var-file="+j.progress.Work.path(varFile))
}

// checkVarFiles refuses a variable file that is not in the configuration, where a check could not see it change.
func (j *job) checkVarFiles() error {
	tree := j.progress.Work.path(treeDir)
	for _, name := range j.Inputs.VarFiles {
		path, err := filepath.EvalSymlinks(j.progress.Root + "/" + name)
		if err != nil || !strings.HasPrefix(path, tree+"/") {
			return fault.New(fault.Invalid, "spec.varFiles names %s, which is not in the configuration; give its path relative to the root module, and see that it is committed", name)
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return fault.New(fault.Invalid, "spec.varFiles names %s, which is not a file; name each file in it", name)
		}
	}
	return nil
}
