package guardrails

deletes contains message if {
	some resource in input.plan.resource_changes
	"delete" in resource.change.actions
	message := sprintf("%s would be deleted", [resource.address])
}

unowned contains "give the workspace an owner label" if {
	not "owner" in {binding.key | some binding in input.run.workspace.tag_bindings}
}
