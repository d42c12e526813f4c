package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestSetName(t *testing.T) {
	plain, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	repo := t.TempDir()
	if err := os.Mkdir(filepath.Join(repo, "prod"), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(repo, "prod", "app.yaml"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{{"init"}, {"remote", "add", "origin", "https://me:hunter2@git.example/team/infra"}} {
		if out, err := exec.Command("git", append([]string{"-C", repo}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	for _, tc := range []struct {
		given, app string
		paths      []string
		want       string
	}{
		{"mine", "shop", []string{repo}, "mine"},
		{"", "shop", []string{repo}, "app:shop"},
		{"", "", []string{repo + "/"}, "git.example/team/infra.git"},
		{"", "", []string{repo + "/prod/"}, "git.example/team/infra.git/prod"},
		{"", "", []string{repo + "/prod/app.yaml"}, "git.example/team/infra.git/prod/app.yaml"},
		{"", "", []string{plain + "/."}, host + plain},
		{"", "", []string{"-"}, ""},
		{"", "", []string{os.DevNull}, ""},
		{"", "", []string{repo, plain}, ""},
	} {
		if got, err := setName(t.Context(), tc.given, tc.app, tc.paths); got != tc.want || err != nil {
			t.Errorf("%+v gave %q, %v", tc, got, err)
		}
	}
}
