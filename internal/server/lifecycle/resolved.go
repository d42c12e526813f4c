package lifecycle

import "furrow/internal/core/run"

// keepResolved gives a new run the modules and providers that the workspace has been using.
// A run that repeats an earlier one, as a repair or a destroy does, has that run's already.
func (wtx *WorkspaceTx) keepResolved(r *run.Run, in *run.Inputs) error {
	uploaded := r.ConfigVersionID != ""
	plansCode := r.Operation == run.OpDeploy || r.Operation == run.OpCheck
	repeats := wtx.Repeats(r) != "" || r.Options.Destroy && !uploaded
	earlierID := wtx.Workspace.ResolvedRunID()
	if !plansCode || repeats || earlierID == "" {
		return nil
	}
	earlier, err := optionalInputs(wtx.Tx, earlierID)
	if err != nil {
		return err
	}
	in.Earlier = earlier.Resolved()
	// Whoever runs an upload has run init on it, or expects HCP Terraform's behaviour. Such a run is only compared.
	if r.Options.Upgrade || uploaded && r.Origin != run.FromRunTrigger {
		return nil
	}
	in.Earlier.KeepProviders = true
	if in.SameOwnCode(earlier) {
		in.Modules = earlier.Modules
	}
	return nil
}
