package providers

import (
	"fmt"
	"strings"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/run"
)

func TestACommittedLockOfTheOtherEngineWinsOnlyWhereTheEngineReadsIt(t *testing.T) {
	entry := func(binary engine.Binary, version string) string {
		return fmt.Sprintf("provider \"%s/hashicorp/aws\" {\r\n  version = %q\r\n}", binary.Registry(), version)
	}
	committed := []byte("\ufeff" + entry(engine.Terraform, "6.0.0"))
	earlier := run.Resolved{Engine: engine.Tofu, LockFile: entry(engine.Tofu, "5.0.0")}
	if kept := KeepLock(committed, earlier, engine.Choice{Binary: engine.Tofu, Version: "1.10.0"}); kept != nil {
		t.Errorf("the kept version hides the committed one:\n%s", kept.Bytes())
	}
	kept := KeepLock(committed, earlier, engine.Choice{Binary: engine.Tofu, Version: "1.9.1"})
	if locked := parseLock(kept.Bytes()); len(locked) != 2 || locked[1].Version != "5.0.0" {
		t.Errorf("the provider floats:\n%s", kept.Bytes())
	}
}

func TestAWithdrawnVersionIsReleasedOnlyAfterASwitchOfEngines(t *testing.T) {
	const lock = "provider \"registry.terraform.io/hashicorp/aws\" {\n  version = \"5.0.0\"\n  hashes = [\"h1:x\"]\n}\n"
	output := [][]byte{
		[]byte("Error: Failed to query available provider packages"),
		[]byte("Could not retrieve the list of available versions for provider"),
		[]byte("hashicorp/aws: the previously-selected version 5.0.0 is no longer available"),
	}
	earlier := run.Resolved{Engine: engine.Terraform, LockFile: lock}
	same := KeepLock(nil, earlier, engine.Choice{Binary: engine.Terraform, Version: "1.15.5"})
	if same.Release(output) != nil || !same.Blames(output) || string(same.Bytes()) == "" {
		t.Errorf("a withdrawn version moved the provider unasked")
	}
	switched := KeepLock(nil, earlier, engine.Choice{Binary: engine.Tofu, Version: "1.11.5"})
	if len(switched.Release(output)) != 2 || strings.Contains(string(switched.Bytes()), "aws") {
		t.Errorf("the provider is still locked:\n%s", switched.Bytes())
	}
}
