package enginelog

import (
	"regexp"
	"slices"
	"strings"
)

// scriptSummary matches the failure of a provisioner, or of one of Terraform's actions.
var scriptSummary = anyOf(`^`, `[\w-]+ provisioner error`, `Error when invoking action`)

// scriptResource matches the address of a resource that does nothing but run the user's commands.
var scriptResource = regexp.MustCompile(
	`(?:^|\.)(?:shell_(?:sensitive_)?script|ssh_(?:sensitive_)?resource|ansible_playbook|toolbox_external)\.`,
)

// scriptDetail matches the failure of the user's own program, in resources that can also meet a cloud's errors.
var scriptDetail = anyOf(`\b`,
	// A Helm chart's hooks.
	`failed (?:pre|post)-install\b`, `(?:pre|post)-upgrade hooks failed`,
	// A Kubernetes job that is waited for.
	`job: \S+ is in failed state`,
)

// script reports whether the error is that of a command which may not be safe to run twice.
func (d *Diagnostic) script() bool {
	return scriptSummary.MatchString(d.Summary) || scriptResource.MatchString(d.Address) ||
		scriptDetail.MatchString(d.words())
}

var provisionLine = regexp.MustCompile(`^(` + addressPattern + `)(?: \(deposed object \w+\))?: Provisioning with '`)

// noteProvisioning notes a line of text which says that a provisioner has started.
func (d *Digest) noteProvisioning(line string) {
	if !strings.Contains(line, ": Provisioning with '") {
		return
	}
	if step := provisionLine.FindStringSubmatch(line); step != nil {
		d.provisioning(step[1])
	}
}

func (d *Digest) provisioning(address string) {
	if r := d.byAddress[address]; r != nil {
		r.provisioning = true
	}
}

// ScriptFailed reports whether any error of the log is that of a provisioner, or of another of the user's commands.
func (d *Digest) ScriptFailed() bool { return d.scriptFailed || d.open != nil && d.open.script() }

// ScriptUnfinished reports whether a provisioner began in a step that has not ended.
func (d *Digest) ScriptUnfinished() bool {
	return slices.ContainsFunc(d.resources, func(r *resource) bool { return r.provisioning })
}
