package testenv

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
)

func TestDoublesHoldBothEnginesState(t *testing.T) {
	for name, tc := range map[string]struct {
		start   func(testing.TB) ObjectStore
		backend string
	}{
		"s3": {
			func(t testing.TB) ObjectStore { return Moto(t) },
			`bucket = "states"` + "\n" + `key = "app/default.tfstate"` + "\nuse_lockfile = true",
		},
		"gcs": {
			func(t testing.TB) ObjectStore { return FakeGCS(t) },
			`bucket = "states"` + "\n" + `prefix = "app"`,
		},
		"azurerm": {
			func(t testing.TB) ObjectStore { return Azurite(t) },
			`storage_account_name = "furrow"` + "\n" + `container_name = "states"` + "\n" + `key = "app/default.tfstate"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			const key = "app/default.tfstate"
			store := tc.start(t)
			store.CreateBucket(t, "states")
			for _, engine := range []string{"tofu", "terraform"} {
				dir := t.TempDir()
				module := "terraform {\nbackend \"" + name + "\" {\n" + tc.backend + "\n}\n}\noutput \"by\" { value = \"by-" +
					engine + "\" }\n"
				if err := os.WriteFile(filepath.Join(dir, "main.tf"), []byte(module), 0o644); err != nil {
					t.Fatal(err)
				}
				for _, args := range [][]string{{"init", "-no-color"}, {"apply", "-no-color", "-auto-approve"}} {
					cmd := exec.CommandContext(t.Context(), Program(t, engine), args...)
					cmd.Dir, cmd.Env = dir, append(Environ(t), store.Env()...)
					if output, err := cmd.CombinedOutput(); err != nil {
						t.Fatalf("%s %s: %v\n%s", engine, args[0], err, output)
					}
				}
				if keys := store.List(t, "states"); !slices.Equal(keys, []string{key}) {
					t.Fatalf("%s left %q", engine, keys)
				}
				if state := store.Get(t, "states", key); !bytes.Contains(state, []byte("by-"+engine)) {
					t.Errorf("%s stored %s", engine, state)
				}
				store.Delete(t, "states", key)
			}
			if keys := store.List(t, "states"); len(keys) > 0 {
				t.Errorf("%q survived deletion", keys)
			}
		})
	}
}
