package enginelog

import (
	"strings"
	"testing"
)

func TestScriptsAreToldFromCloudErrors(t *testing.T) {
	const (
		cloud   = "Error: creating S3 Bucket: InternalError\n\n  with aws_s3_bucket.b,\n\n"
		started = "x.a: Creating...\nx.a: Provisioning with 'local-exec'...\n"
	)
	for log, want := range map[string]struct{ failed, unfinished bool }{
		cloud: {},
		cloud + "Error: remote-exec provisioner error\n":                      {failed: true},
		"Error: Error when invoking action\n":                                 {failed: true},
		"Error: exit status 1\n\n  with module.db.shell_script.migrate[0],\n": {failed: true},
		"Error: pre-upgrade hooks failed: job migrate failed\n":               {failed: true},
		started: {unfinished: true},
		started + "x.a: Creation complete after 1s [id=1]\n" + cloud: {},
		`{"@message":"","type":"apply_start","hook":{"resource":{"addr":"x.a"},"action":"delete"}}` + "\n" +
			`{"@message":"","type":"provision_start","hook":{"resource":{"addr":"x.a"}}}`: {unfinished: true},
	} {
		var d Digest
		for line := range strings.Lines(log) {
			d.Add([]byte(line))
		}
		if d.ScriptFailed() != want.failed || d.ScriptUnfinished() != want.unfinished {
			t.Errorf("%q: failed is %t and unfinished %t, want %+v", log, d.ScriptFailed(), d.ScriptUnfinished(), want)
		}
	}
}
