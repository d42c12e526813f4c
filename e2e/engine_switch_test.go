package e2e

import (
	"testing"

	"furrow/internal/core/gate"
)

func TestTerraformsStateIsNotHandedToOpenTofuUnasked(t *testing.T) {
	t.Parallel()
	s := newServer(t)
	plain := newShell(t)
	plain.dir = s.in("app").write(files{"main.tf": `resource "null_resource" "a" {}`}).dir
	plain.ok("terraform", "init")
	plain.ok("terraform", "apply", "-auto-approve")

	s.apply(sourceDoc("app", "./app", "approval: auto")).exits(0)
	s.awaitGate("app", gate.ExistingState)
	s.ok("furrow", "state", "adopt", "app", "app/terraform.tfstate")
	s.awaitGate("app", gate.EngineSwitched, "hashicorp/null", "binary: terraform")
	s.settle(sourceDoc("app", "./app", "approval: auto", "engine: {binary: terraform}"))
	s.ok("furrow", "state", "pull", "app").says("registry.terraform.io/hashicorp/null")
}
