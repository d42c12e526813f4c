package runner

import (
	"cmp"
	"path/filepath"
	"slices"

	"furrow/internal/core/readset"
	"furrow/internal/protocol"
	"furrow/internal/worker/reads"
	"furrow/internal/worker/workdir"
)

// tracksReads reports whether the job's result says what it read.
func (j *engineSession) tracksReads() bool {
	return j.spool.Job.Kind == protocol.JobApply || j.spool.Job.Kind == protocol.JobPlan && !j.Query
}

// trackReads comes when the tree is in place, and the root module has been looked for.
func (j *engineSession) trackReads() {
	if !j.tracksReads() {
		return
	}
	job := reads.Job{
		Tree:       j.progress.Work.Path(workdir.Tree),
		Subdir:     j.Inputs.Subdir,
		Binary:     j.Inputs.Engine.Binary,
		Workspaces: []string{j.engineWorkspace()},
		VarFiles:   j.Inputs.VarFiles,
		Vars:       j.Inputs.Vars,
		TextVars:   j.Inputs.TextVars,
		Env:        j.Inputs.Env,
		IsSecret: func(name, value string) bool {
			return slices.Contains(j.Inputs.SecretVars, name) || j.mask.Text(value) != value
		},
	}
	job.Root, _ = filepath.Rel(job.Tree, j.progress.Root) // This fails, and gives "", if there is no root module.
	if lookup := j.Inputs.Backend.Lookup; lookup != nil {
		job.BackendFiles = lookup.Files
		// The name depends on where the state turns out to be.
		job.Workspaces = append(job.Workspaces, cmp.Or(j.Inputs.Backend.Workspace, defaultWorkspace))
	}
	j.reads = reads.Track(job)
	// To walk the whole tree while the engine runs would be taken for reading it.
	j.watch.Narrow(job.Tree, j.reads.Written)
}

// finishReads returns what the job read, or nil if it never had a tree.
func (j *engineSession) finishReads(failed bool) *readset.Set {
	if j.reads == nil && j.tracksReads() && j.progress.Root != "" {
		lost := readset.Everything("the runner died before it could report what the run had read")
		return &lost
	}
	return j.reads.Finish(failed)
}
