// Package reads works out which part of its tree a plan or an apply depends on.
//
// Watching the tree shows exactly what was opened and listed. It cannot show what was only looked for, what a skipped
// init would have read, or what a script that did not run this time will read. Those come from the configuration.
package reads

import (
	"encoding/json"
	"os"
	"path"
	"sync"

	"furrow/internal/core/engine"
	"furrow/internal/core/readset"
	"furrow/internal/worker/treewatch"
)

// Job is a plan or an apply, as far as that decides what it reads.
type Job struct {
	// Tree is the absolute path of the top of the tree, with no link in it.
	Tree string
	// Subdir is the root module's directory as the workspace names it. Root is where that led, from the top of the tree,
	// or "" if nowhere.
	Subdir, Root string
	Binary       engine.Binary
	// Workspaces are the values that terraform.workspace may have.
	Workspaces []string
	// VarFiles and BackendFiles are relative to the root module.
	VarFiles, BackendFiles []string
	Vars                   map[string]json.RawMessage
	TextVars, Env          map[string]string
	// IsSecret says whether a variable's value, given as text, must stay out of the set.
	IsSecret func(name, value string) bool
}

// Tracker follows one job. A nil Tracker does nothing.
type Tracker struct {
	job Job
	// blamed are the files for which Furrow has refused the job.
	blamed []string

	mu    sync.Mutex
	watch *treewatch.Watch
}

// Track returns the tracker of a job whose tree is in place.
func Track(job Job) *Tracker { return &Tracker{job: job} }

// Record takes whatever is read in the tree for the job's doing, until stop is called.
func (t *Tracker) Record() (stop func()) {
	if t == nil {
		return func() {}
	}
	return t.started().Record()
}

// started begins the watch as late as it can, when Furrow has finished with the tree.
func (t *Tracker) started() *treewatch.Watch {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.watch == nil {
		t.watch = treewatch.Start(t.job.Tree, path.Join(t.job.Root, engineData))
	}
	return t.watch
}

// Written returns the absolute paths that the job has made or changed in its tree, which can be walked at any time
// without counting as read. If those are not known, it returns the whole tree.
func (t *Tracker) Written() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.watch == nil {
		return nil
	}
	paths, ok := t.watch.Written()
	if !ok {
		return []string{t.job.Tree}
	}
	return paths
}

// Blame counts files, from the top of the tree, for which Furrow refuses the job. To mend one must start a run.
func (t *Tracker) Blame(places []string) {
	if t != nil {
		t.blamed = append(t.blamed, places...)
	}
}

// Finish returns what the job read. failed says that it may have stopped for want of some file.
func (t *Tracker) Finish(failed bool) *readset.Set {
	if t == nil {
		return nil
	}
	set := readset.Merge(workOut(t.job, t.started().Stop(), failed), readset.Set{Files: t.blamed})
	return &set
}

func workOut(job Job, seen treewatch.Seen, failed bool) readset.Set {
	if seen.Lost != "" {
		return readset.Everything(seen.Lost)
	}
	top, err := os.OpenRoot(job.Tree)
	if err != nil {
		return readset.Everything("the run's tree could not be read after the run")
	}
	defer top.Close()
	found := newFindings(newDisk(top, seen.Links), job.Root)
	scan := newScan(job, found, seen.Opened, failed)
	scan.run()
	scan.addSeen(seen)
	return found.set()
}
