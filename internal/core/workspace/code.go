package workspace

import (
	"fmt"
	"strconv"

	"furrow/internal/core/affected"
	"furrow/internal/core/fault"
	"furrow/internal/core/source"
)

// SettledRun returns the ID of the last run that reached the spec: an apply, or under observe a plan.
// It returns "" if there is none.
func (w *Workspace) SettledRun() string {
	last := w.LastAttempt
	switch {
	case w.Spec.Policy == Observe && last != nil && last.Ending == EndedWell && last.Fingerprint != "":
		return last.RunID
	case w.Applied != nil && w.Applied.Fingerprint != "":
		return w.Applied.RunID
	}
	return ""
}

// FormerCode returns the code from which today's differs, for telling which files caused a run. That is the code
// that the infrastructure was last given, or failing that, the last that was tried. It returns nil if there is none.
func (w *Workspace) FormerCode() *affected.Code {
	runIDs := []string{w.SettledRun()}
	if w.Dirty {
		runIDs = append(runIDs, w.AttemptedRunID)
	}
	if w.LastAttempt != nil && (w.Dirty || w.SettledRun() == "") {
		runIDs = append(runIDs, w.LastAttempt.RunID)
	}
	for _, id := range runIDs {
		if code := w.Code.Of(id); code != nil && code != w.Code.Current() {
			return code
		}
	}
	return nil
}

// WithUploadOf returns the spec with the uploaded files of another, if both have an upload. New files are not an edit
// of the spec, any more than a commit is: whether they call for a run depends on what the workspace reads.
func (s Spec) WithUploadOf(other Spec) Spec {
	if s.Upload != nil && other.Upload != nil {
		upload := *s.Upload
		upload.Digest = other.Upload.Digest
		s.Upload = &upload
	}
	return s
}

func (s Spec) validatePaths(problems *fault.Problems, address source.Address) {
	if len(s.Paths) > 0 && s.Source == "" {
		problems.Add("paths names files of a source; give source, or remove paths", "paths")
	}
	if len(s.Paths) > affected.MaxGlobs {
		problems.Add(fmt.Sprintf("the limit is %d globs", affected.MaxGlobs), "paths")
	}
	// Where the root module is within any other source is known only once that has been fetched or uploaded.
	subdir, subdirKnown := address.Subdir, address.Kind == source.Git
	if s.Upload != nil {
		subdir, subdirKnown = s.Upload.Subdir, true
	}
	for i, glob := range s.Paths {
		err := affected.CheckGlob(glob)
		if err == nil && subdirKnown && affected.Escapes(glob, subdir) {
			err = fault.New(fault.Invalid, "%q leads out of the source. It is relative to the root module; "+
				"to take in more of a local directory, write the source as in ../..//envs/prod", glob)
		}
		problems.Check(err, "paths", strconv.Itoa(i))
	}
}
