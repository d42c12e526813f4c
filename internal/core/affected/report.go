package affected

import (
	"slices"
	"strings"

	"furrow/internal/core/readset"
	"furrow/internal/core/run"
)

// Report is what a plan or an apply has read.
type Report struct {
	// RunID is the run that was to reach the spec. For a check or a repair, it is the run whose inputs were repeated.
	RunID  string
	Inputs run.Inputs
	Phase  run.Phase
	// Succeeded says that the phase came to its end, and so has read all that it needs.
	Succeeded bool
	// Reads is nil if the worker did not say.
	Reads *readset.Set
}

// Learn adds a report to the code that its run had, and judges again the copies that were passed over.
func (h *History) Learn(report Report, diff Differ) error {
	c := h.In(report.Inputs)
	if c == nil {
		return nil
	}
	if report.Phase == run.PlanPhase && report.Succeeded {
		c.notePlan(report)
	}
	if report.Reads != nil {
		c.add(*report.Reads, report.Phase)
		// A check or a repair has the copy of the last apply, and a later run may have been given a newer one.
		differs, err := Touched(*report.Reads, nil, CopyOf(report.Inputs), c.Given, diff)
		if err != nil {
			return err
		}
		c.Outdated = c.Outdated || differs
	}
	return c.judgeAgain(h.Paths, diff)
}

// notePlan records whether the reads of a plan that succeeded are known.
func (c *Code) notePlan(report Report) {
	switch {
	case report.Reads != nil && c.Unreported == report.RunID:
		c.Unreported = ""
	case report.Reads == nil && c.Reads == nil && c.Unreported == "" && slices.Contains(c.Runs, report.RunID):
		c.Unreported = report.RunID
	}
}

func (c *Code) add(reads readset.Set, phase run.Phase) {
	switch {
	case c.Reads == nil && phase == run.PlanPhase:
		c.Reads = new(readset.Merge(reads))
	case c.Reads == nil:
		// An apply's reads alone are not all that its code reads.
		c.addApplyReads(reads)
	// Doubt ends with this code. If it passed on, one failure to watch would make every commit count for ever.
	case phase == run.PlanPhase || reads.Everything != "":
		c.Reads = new(readset.Merge(*c.Reads, reads))
	default:
		c.addApplyReads(readset.Set{
			Files:    without(reads.Files, c.Reads.Files),
			Listings: without(reads.Listings, c.Reads.Listings),
			Subtrees: without(reads.Subtrees, c.Reads.Subtrees),
		})
	}
}

func (c *Code) addApplyReads(reads readset.Set) {
	if reads.Everything == "" {
		c.ApplyReads = readset.Merge(c.ApplyReads, reads)
	}
}

func without[T comparable](all, unwanted []T) []T {
	isUnwanted := make(map[T]bool, len(unwanted))
	for _, item := range unwanted {
		isUnwanted[item] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return isUnwanted[item] })
}

// ScriptReads returns the files whose change may be the fix of a script that failed in a run. Outside the root module
// it leaves out what counts only for doubt's sake, since a needless run of a script is not harmless.
func (h *History) ScriptReads(in run.Inputs, applyReads *readset.Set) readset.Set {
	var sets []readset.Set
	c := h.In(in)
	if c != nil {
		sets = append(sets, c.Set())
	}
	if applyReads != nil {
		sets = append(sets, *applyReads)
	}
	rootModule := readset.Set{Subtrees: []string{cleanDir(in.Subdir)}}
	if c == nil {
		sets = append(sets, rootModule)
	}
	for i, set := range sets {
		if set.Everything != "" {
			sets[i] = rootModule
			continue
		}
		sets[i].Listings = doubtOnlyIn(cleanDir(in.Subdir), set.Listings)
	}
	return readset.Merge(sets...)
}

// doubtOnlyIn cuts deep listings down to a directory. A file that is added there may be one that a script has missed.
func doubtOnlyIn(dir string, listings []readset.Listing) (kept []readset.Listing) {
	isIn := func(inner, outer string) bool { return outer == "." || strings.HasPrefix(inner+"/", outer+"/") }
	for _, l := range listings {
		if l.Deep && isIn(dir, l.Dir) {
			l.Dir = dir
		}
		if !l.Deep || isIn(l.Dir, dir) {
			kept = append(kept, l)
		}
	}
	return kept
}
