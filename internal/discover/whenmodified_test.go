package discover

import (
	"testing"

	"furrow/internal/core/workspace"
)

func TestADirectoryOfEnvironmentsBecomesNoPath(t *testing.T) {
	p, spec := &project{dir: "app"}, workspace.Spec{VarFiles: []string{"env/dev.tfvars"}}
	for pattern, want := range map[string]bool{"env/*": true, "./env/**": true, "env/*.json": false, "../env/*": false} {
		if got := p.followedAnyway(pattern, nil, spec); got != want {
			t.Errorf("%s is left out: %t", pattern, got)
		}
	}
}
