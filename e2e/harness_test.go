// Package e2e drives the real furrow binary with the real tofu and terraform.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"furrow/internal/testenv"
)

// patience bounds every wait. It is far above what any step takes, even on a busy machine.
const patience = 4 * time.Minute

// binDir holds the furrow under test.
var binDir string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "furrow-e2e")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	defer testenv.StopPostgres()
	binDir = dir
	build := exec.Command("go", "build", "-ldflags=-w", "-o", filepath.Join(dir, "furrow"), "furrow/cmd/furrow")
	if output, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("build furrow: %v\n%s", err, output))
	}
	m.Run()
}

// eachEngine runs test with "tofu" and with "terraform", side by side.
// eachEngine is for tests of the stock CLI's protocol, of plan and state formats, and of how an engine behaves.
func eachEngine(t *testing.T, test func(t *testing.T, engine string)) {
	t.Parallel()
	for _, engine := range []string{"tofu", "terraform"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

// oneEngine is for tests of Furrow's own rules, which need an engine but are the same with either.
func oneEngine(t *testing.T, engine string, test func(t *testing.T, engine string)) {
	t.Parallel()
	t.Run(engine, func(t *testing.T) { test(t, engine) })
}

var must = testenv.Must

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

func poll(done func() bool) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if done() {
			return true
		}
	}
	return false
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if !poll(done) {
		t.Fatalf("%s did not happen within %s", what, patience)
	}
}
