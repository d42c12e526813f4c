package run

// HCPOperation is how HCP Terraform's API sorts runs: by what becomes of the plan.
type HCPOperation string

// The operations of HCP Terraform.
const (
	HCPPlanAndApply HCPOperation = "plan_and_apply"
	HCPPlanOnly     HCPOperation = "plan_only"
	HCPSavePlan     HCPOperation = "save_plan"
	HCPRefreshOnly  HCPOperation = "refresh_only"
	HCPDestroy      HCPOperation = "destroy"
	HCPEmptyApply   HCPOperation = "empty_apply"
)

// HCPOperation returns the name by which lists of runs are filtered.
func (r *Run) HCPOperation() HCPOperation {
	switch {
	case r.Mode == Speculative:
		return HCPPlanOnly
	case r.Mode == Saved:
		return HCPSavePlan
	case r.Options.Destroy:
		return HCPDestroy
	case r.Options.RefreshOnly:
		return HCPRefreshOnly
	case r.AllowEmptyApply && !r.Managed():
		return HCPEmptyApply
	}
	return HCPPlanAndApply
}
