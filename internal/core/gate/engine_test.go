package gate

import "testing"

func TestOnlyADefaultEngineWaitsToTakeTerraformsState(t *testing.T) {
	for name, c := range map[string]struct {
		change edit
		waits  bool
	}{
		"an edit":           {func(*Snapshot) {}, true},
		"an empty plan":     {noChanges, true},
		"OpenTofu is named": {func(f *Snapshot) { f.EngineNamed = true }, false},
		"a destroy":         {func(f *Snapshot) { f.Run.Options.Destroy = true }, false},
	} {
		f := ordinary()
		f.Now.Evidence.MovedProviders = []string{"hashicorp/aws"}
		c.change(&f)
		gates := Judge(f)
		if waits := len(gates) == 1 && gates[0].Reason == EngineSwitched; waits != c.waits {
			t.Errorf("%s meets the gates %+v", name, gates)
		}
	}
}
