package workspace

import (
	"path"
	"strings"

	"furrow/internal/core/source"
)

// rootInSource returns where the root module is within the spec's source, or "" if it is at the top or only a fetch
// can tell.
func (s Spec) rootInSource() string {
	address, _ := source.Parse(s.Source) // A bad address is for Validate to report.
	dir := address.Subdir
	if s.Upload != nil {
		dir = s.Upload.Subdir
	}
	if path.Clean(dir) == "." || strings.ContainsAny(dir, "*?[") {
		return ""
	}
	return dir
}

// WorkingDirectoryFollowsSource reports whether the workspace has a working directory that nobody has set.
func (w *Workspace) WorkingDirectoryFollowsSource() bool {
	return w.Spec.WorkingDirectory == "" && w.Settings.WorkingDirectory == "" && w.Spec.rootInSource() != ""
}
