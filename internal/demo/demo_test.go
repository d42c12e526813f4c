//go:build unix

package demo

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"furrow/internal/cli"
)

func TestEmbeddedExamplesAreValid(t *testing.T) {
	d := demo{dir: filepath.Join(t.TempDir(), `odd "dir"`)}
	if err := d.copyExample("aws"); err != nil {
		t.Fatal(err)
	}
	site, err := d.prepareSite(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]string{
		site.file:                   `odd \"dir\"/www"`,
		d.path("aws", "stack.yaml"): "s3://modules/",
	} {
		var out strings.Builder
		root := cli.Root()
		root.SetArgs([]string{"validate", "-f", file})
		root.SetOut(&out)
		root.SetErr(&out)
		status := cli.Execute(t.Context(), root)
		if status != 0 || !strings.Contains(out.String(), want) {
			t.Errorf("exit status %d, want 0 and %s in:\n%s", status, want, &out)
		}
	}
}

func TestDemoInheritsNoRealSettings(t *testing.T) {
	environ := []string{
		"PATH=/bin", "FURROW_DATABASE=postgres://real", "FURROW_TOKEN=t", "FURROW_OFFLINE=true", "AWS_PROFILE=prod",
	}
	if got, want := demoEnviron(environ, true), []string{"PATH=/bin", "FURROW_OFFLINE=true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
