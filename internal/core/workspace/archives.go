package workspace

// Archives lists the stored trees that the workspace itself names. Retention keeps them, and `furrow doctor` misses
// them, so a new field that names an archive belongs here.
func (w *Workspace) Archives() []string {
	return []string{w.Archive}
}
