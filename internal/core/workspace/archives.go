package workspace

// Archives lists the stored trees that the workspace itself names. Retention keeps them,
// so a new field that names an archive belongs here.
func (w *Workspace) Archives() []string {
	archives := append(w.Code.Archives(), w.Archive)
	if w.FailedScript != nil {
		archives = append(archives, w.FailedScript.Copy.Archive)
	}
	return archives
}
