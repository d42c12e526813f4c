package cliconfig

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"furrow/internal/core/fault"
	"furrow/internal/testenv"
)

var installations = files{
	"hcl": login("a.test", "s3same") + `provider_installation {
		# s3same
		dev_overrides { "a/b" = "dev" }
		filesystem_mirror { path = "mirror" include = ["a/*"] }
		direct {}
	}`,
	"json": `{"credentials": {"a.test": {"token": "s3same"}}, "provider_installation": {
		"dev_overrides": {"a/b": "dev"}, "filesystem_mirror": [{"path": "mirror", "include": ["a/*"]}], "direct": [{}]}}`,
	"json objects": `{"provider_installation": {
		"dev_overrides": {"a/b": "dev"}, "filesystem_mirror": {"path": "mirror", "include": ["a/*"]}, "direct": {}}}`,
}

func TestProviderInstallation(t *testing.T) {
	dir := installations.write(t, t.TempDir())
	t.Chdir(dir)
	want := strings.ReplaceAll(`provider_installation {
  dev_overrides {
    "a/b" = "DIR/dev"
  }
  filesystem_mirror {
    path = "DIR/mirror"
    include = ["a/*"]
  }
  direct {
  }
}
`, "DIR", dir)
	for name := range installations {
		if got, err := ProviderInstallation(name); got != want {
			t.Errorf("%s: %v\n%s", name, err, got)
		}
	}

	files{
		"none":   login("a.test", "s3same"),
		"two":    "provider_installation {}\nprovider_installation {}",
		"broken": "token = s3same",
	}.write(t, dir)
	for _, name := range []string{"", "absent", "none"} {
		if got, err := ProviderInstallation(name); got != "" || err != nil {
			t.Errorf("%q: got %q, %v", name, got, err)
		}
	}
	for _, name := range []string{"two", "broken"} {
		if _, err := ProviderInstallation(name); !fault.Is(err, fault.Invalid) || strings.Contains(err.Error(), "s3same") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRealCLIsInstallFromARelativeMirror(t *testing.T) {
	dir := files{"rc": `provider_installation { filesystem_mirror { path = "mirror" } }`}.write(t, t.TempDir())
	if err := os.Symlink(filepath.Join(testenv.BinDir(), "..", "mirror"), filepath.Join(dir, "mirror")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	config, err := ProviderInstallation("rc")
	if err != nil || config == "" {
		t.Fatalf("got %q, %v", config, err)
	}
	for _, cli := range []string{"tofu", "terraform"} {
		if out, err := runCLI(t, cli, dir, config, `resource "null_resource" "a" {}`, "init"); err != nil {
			t.Errorf("%s: %v\n%s", cli, err, out)
		}
	}
}

func FuzzRenderKeepsSettings(f *testing.F) {
	for _, src := range installations {
		f.Add(src)
	}
	f.Add("a = <<-E\n  ${\"x\n  E\nb = [1, -2.5, true, { c = \"\\u00e9${\"\\\"}\" }]\n" +
		"host { h { services = { \"x.v1\" = {} } } }")
	f.Fuzz(func(t *testing.T, src string) {
		items, err := parse("rc", []byte(src))
		if err != nil {
			return
		}
		want := normalise(items)
		got, err := parse("rendered", []byte(render(want)))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v\n%s\ngot  %+v\nwant %+v", err, render(want), got, want)
		}
	})
}
