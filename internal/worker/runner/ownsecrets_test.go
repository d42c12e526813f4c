package runner

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
)

func TestTheWorkersOwnSecretsAreMasked(t *testing.T) {
	t.Parallel()
	b := newBench(t, engine.Tofu, `
		resource "terraform_data" "a" {
		  input = file(pathexpand("~/.aws/credentials"))
		}
		resource "terraform_data" "b" {
		  depends_on = [terraform_data.a]
		  provisioner "local-exec" {
		    command = "echo key $AWS_SECRET_ACCESS_KEY in $AWS_REGION; cat ~/.aws/credentials; exit 1"
		  }
		}`)
	b.settings.Environ = append(b.settings.Environ, "AWS_SECRET_ACCESS_KEY=own-key-1", "AWS_REGION=eu-west-3")
	b.confine("[default]\naws_secret_access_key = own-key-2\n")
	b.job.Render = true
	plan := b.do(protocol.JobPlan, run.Succeeded)
	apply := b.do(protocol.JobApply, run.Failed)
	b.contains(apply.log, "key (sensitive) in eu-west-3", "aws_secret_access_key = (sensitive)")
	shown := plan.log + string(must(json.Marshal(plan.Result))) + string(plan.artifact(protocol.RenderedPlan))
	shown += apply.log + apply.Message
	if strings.Contains(shown, "own-key") {
		t.Errorf("a key of the worker's shows in:\n%s", shown)
	}
	if !slices.Equal(apply.SecretsInState, []string{"own-key-2"}) {
		t.Errorf("the server is told of %q", apply.SecretsInState)
	}
}
