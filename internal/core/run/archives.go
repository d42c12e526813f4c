package run

import "furrow/internal/core/ptr"

// Archives lists the stored trees that the inputs name. Retention keeps them for as long as the run is needed,
// so a new field that names an archive belongs here.
func (in Inputs) Archives() []string {
	return []string{in.Archive, ptr.Deref(in.Newer, Code{}).Archive, in.Modules.Tree}
}
