// Package affected decides which new copies of a source change a workspace's code, which is the files that it reads.
//
// A run is always given the latest copy, but its fingerprint names only the code. So a copy that has the same code
// starts no run, supersedes no plan and voids no trace. Such a copy is said to be passed over.
package affected

import (
	"slices"

	"furrow/internal/core/readset"
	"furrow/internal/core/run"
	"furrow/internal/core/tree"
)

// Copy is a source as it was at one time.
type Copy struct {
	Archive  string `json:"archive"`
	Revision string `json:"revision,omitempty"`
	// Subdir is the root module's directory.
	Subdir string `json:"subdir,omitempty"`
}

// CopyOf returns the copy that a run's inputs hold.
func CopyOf(in run.Inputs) Copy {
	return Copy{Archive: in.Archive, Revision: in.Revision, Subdir: in.Subdir}
}

// History is what a workspace remembers of its code. Its JSON is stored.
type History struct {
	// Codes has today's code first, and then those of the earlier runs that still matter.
	Codes []*Code `json:"codes,omitempty"`
	// Paths are the spec's globs by which the copies were judged.
	Paths []string `json:"paths,omitempty"`
	// SourceID names the fetched source, whose later copies may be passed over without a write to the workspace.
	SourceID string `json:"sourceID,omitempty"`
}

// Runs are the IDs of the workspace's runs that bear on which code it has.
type Runs struct {
	// Settled is the last successful apply, or under observe the last plan if that succeeded.
	Settled string
	// Planning is the run whose plan is queued or under way, if it is for today's spec.
	Planning string
}

// Current returns today's code, or nil if there has been no copy yet.
func (h *History) Current() *Code {
	if len(h.Codes) == 0 {
		return nil
	}
	return h.Codes[0]
}

// Of returns the code that a run had, or nil if that is not remembered.
func (h *History) Of(runID string) *Code {
	return h.find(func(c *Code) bool { return slices.Contains(c.Runs, runID) })
}

// In returns the code that a run's inputs hold, or nil if that is not remembered.
func (h *History) In(in run.Inputs) *Code { return h.named(in.CodeID(), in.Subdir) }

func (h *History) named(id run.CodeID, subdir string) *Code {
	return h.find(func(c *Code) bool { return c.ID == id && c.Given.Subdir == subdir })
}

func (h *History) find(wanted func(*Code) bool) *Code {
	i := slices.IndexFunc(h.Codes, wanted)
	if i < 0 {
		return nil
	}
	return h.Codes[i]
}

// Follow works out which code the latest copy has, and makes that the current code. paths are the spec's globs.
// If the verdict must wait for the report of runs.Planning, the current code stays, and its Newest is not the latest.
func (h *History) Follow(latest Copy, paths []string, runs Runs, diff Differ) error {
	if err := h.usePaths(paths, diff); err != nil {
		return err
	}
	// A copy may have the settled code again, as after a revert. That also goes before a code of which nothing is known.
	candidates := []*Code{h.Current(), h.Of(runs.Settled)}
	if current := h.Current(); current != nil && !current.Known() {
		slices.Reverse(candidates)
	}
	for _, c := range candidates {
		if c == nil {
			continue
		}
		same, err := c.passOver(latest, paths, diff)
		if err != nil {
			return err
		}
		if same {
			h.makeCurrent(c)
			return nil
		}
	}
	waits, err := h.awaitsReport(latest, runs.Planning, diff)
	if err != nil || waits {
		return err
	}
	h.makeCurrent(h.newCode(latest))
	return nil
}

// usePaths judges the passed-over copies again if the spec's globs have changed.
func (h *History) usePaths(paths []string, diff Differ) error {
	if slices.Equal(h.Paths, paths) {
		return nil
	}
	h.Paths = paths
	for _, c := range h.Codes {
		if err := c.judgeAgain(paths, diff); err != nil {
			return err
		}
	}
	return nil
}

// awaitsReport reports whether the current code's first plan is about to tell what the code reads.
// There is no point in waiting if the latest copy changes what the earlier codes read.
func (h *History) awaitsReport(latest Copy, planning string, diff Differ) (bool, error) {
	c := h.Current()
	if c == nil || c != h.Of(planning) || c.Reads != nil || c.Unreported != "" || c.Given.Subdir != latest.Subdir {
		return false, nil
	}
	touched, err := Touched(h.reported(), h.Paths, c.Given, latest, diff)
	return !touched, err
}

// reported returns all that the runs of any of the codes have said that they read.
func (h *History) reported() readset.Set {
	var sets []readset.Set
	for _, c := range h.Codes {
		sets = append(sets, c.reported())
	}
	return readset.Merge(sets...)
}

func (h *History) newCode(first Copy) *Code {
	fresh := &Code{ID: run.CodeID{Archive: first.Archive, Revision: first.Revision}, Given: first, Newest: first}
	for h.named(fresh.ID, first.Subdir) != nil {
		fresh.ID.Serial++
	}
	for _, c := range h.Codes {
		if c.Given.Subdir == first.Subdir {
			fresh.ApplyReads = readset.Merge(fresh.ApplyReads, c.ApplyReads)
		}
	}
	return fresh
}

func (h *History) makeCurrent(c *Code) {
	others := slices.DeleteFunc(slices.Clone(h.Codes), func(other *Code) bool { return other == c })
	h.Codes = append([]*Code{c}, others...)
}

// Adopt remembers the code of a run that never reported what it read, as is so of the first release's runs.
func (h *History) Adopt(runID string, in run.Inputs) {
	c := h.In(in)
	if c == nil {
		c = &Code{ID: in.CodeID(), Given: CopyOf(in)}
		h.Codes = append(h.Codes, c)
	}
	c.Runs = append(c.Runs, runID)
	c.Unreported = runID
	c.Outdated = c.Outdated || c.Given.Archive != in.Archive
	c.Newest = c.Given
}

// Start records that a run which is to reach the spec has been given the current code, in the latest copy.
func (h *History) Start(runID string, latest Copy) {
	c := h.Current()
	c.Runs = append(c.Runs, runID)
	c.Given = latest
	c.Newest = latest
}

// Keep forgets all runs but the given ones, and the earlier codes that none of those had.
func (h *History) Keep(runIDs []string) {
	current := h.Current()
	h.Codes = slices.DeleteFunc(h.Codes, func(c *Code) bool {
		c.Runs = slices.DeleteFunc(c.Runs, func(id string) bool { return !slices.Contains(runIDs, id) })
		if !slices.Contains(c.Runs, c.Unreported) {
			c.Unreported = ""
		}
		return c != current && len(c.Runs) == 0
	})
}

// Archives returns the archives that later copies will be compared with.
func (h *History) Archives() (archives []string) {
	for _, c := range h.Codes {
		archives = append(archives, c.Given.Archive, c.Newest.Archive)
	}
	return archives
}

// Concerns reports whether a step from one copy to the next may change the current code.
// It takes for granted that the first copy has that code.
func (h *History) Concerns(from, to Copy, diff Differ) (bool, error) {
	c := h.Current()
	if c == nil || !c.Known() {
		return true, nil
	}
	from.Subdir = c.Given.Subdir
	return Touched(c.reported(), h.Paths, from, to, diff)
}

// PassOver reports whether a copy has the current code, and if so takes it as the newest.
func (h *History) PassOver(passed Copy, diff Differ) (bool, error) {
	c := h.Current()
	if c == nil {
		return false, nil
	}
	passed.Subdir = c.Given.Subdir
	return c.passOver(passed, h.Paths, diff)
}

// Cause returns the changes that have led from an earlier code to the latest copy, or nil if none is known.
func (h *History) Cause(earlier *Code, latest Copy, diff Differ) (*run.Cause, error) {
	changes, err := diff(earlier.Newest.Archive, latest.Archive)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	if earlier.Known() {
		changes = touching(h.reported(), h.Paths, latest.Subdir, changes)
	}
	// A directory is worth naming only if no file is to blame.
	isDirectory := func(change tree.Change) bool { return change.Entry.Kind == tree.Directory }
	if files := slices.DeleteFunc(slices.Clone(changes), isDirectory); len(files) > 0 {
		changes = files
	}
	return run.CauseOf(changes, earlier.Newest.Revision), nil
}
