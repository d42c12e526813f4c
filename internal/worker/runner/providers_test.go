package runner

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"furrow/internal/core/engine"
	"furrow/internal/core/ident"
	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/testenv"
	"furrow/internal/worker/providers"
	"furrow/internal/worker/spool"
)

func zipped(name string, content []byte) []byte {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	header := &zip.FileHeader{Name: name}
	header.SetMode(0o755)
	must(must(w.CreateHeader(header)).Write(content))
	must(0, w.Close())
	return packed.Bytes()
}

// publish puts a provider into a packed mirror, and returns its path there and its content.
func (b *bench) publish(mirror, name string) (slot string, packed []byte) {
	program := must(filepath.Glob(filepath.Join(testenv.Root(), ".tools/mirror/registry.opentofu.org/hashicorp",
		name, "*/*/terraform-provider-*")))[0]
	_, version, _ := strings.Cut(filepath.Base(program), "_v")
	host := map[engine.Binary]string{
		engine.Tofu:      "registry.opentofu.org",
		engine.Terraform: "registry.terraform.io",
	}[b.job.Inputs.Engine.Binary]
	slot = fmt.Sprintf("%s/hashicorp/%s/terraform-provider-%[2]s_%s_%s.zip", host, name, version, providers.Platform)
	packed = zipped(filepath.Base(program), must(os.ReadFile(program)))
	b.check(os.MkdirAll(filepath.Dir(filepath.Join(mirror, slot)), 0o700))
	b.check(os.WriteFile(filepath.Join(mirror, slot), packed, 0o600))
	return slot, packed
}

func TestPackedProvidersAreShared(t *testing.T) {
	eachEngine(t, func(t *testing.T, binary engine.Binary) {
		b := newBench(t, binary, `resource "null_resource" "a" {}`)
		mirror := t.TempDir()
		slot, genuine := b.publish(mirror, "null")
		b.settings.ProviderInstallation = fmt.Sprintf("provider_installation {\nfilesystem_mirror { path = %q }\n}\n", mirror)

		// A run that brings its own package must not pass it on.
		b.files["plugins/"+slot] = string(zipped("terraform-provider-null", []byte("#!/bin/sh\n")))
		b.job.Inputs.Env = map[string]string{"TF_CLI_ARGS_init": "-plugin-dir=plugins"}
		b.do(protocol.JobPlan, run.Failed)
		delete(b.files, "plugins/"+slot)
		b.job.Inputs.Env = nil

		var waits []func(run.Outcome) outcome
		for range 6 {
			b.job.WorkspaceID = ident.New("ws")
			waits = append(waits, b.start(b.spool(protocol.JobPlan)))
		}
		var lockFile string
		for _, wait := range waits {
			lockFile = wait(run.Succeeded).LockFile
		}
		if len(b.plan) > 100<<10 {
			t.Errorf("the plan's archive has %d bytes", len(b.plan))
		}
		packages := filepath.Join(b.settings.DataDir, "providers", "packages")

		// On another worker, the links in the archive lead nowhere.
		b.check(os.RemoveAll(packages))
		if !b.do(protocol.JobApply, run.Succeeded).called("init") {
			t.Error("the apply found its provider without init")
		}
		stored := must(filepath.Glob(filepath.Join(packages, "*", "*")))
		before := must(os.Stat(stored[0]))

		// The usual committed file has another platform's h1, and every platform's zh.
		foreign := regexp.MustCompile(`(?s)hashes = \[.*\]`).ReplaceAllString(lockFile, `hashes = ["h1:`+
			strings.Repeat("A", 43)+`="]`)
		b.files[providers.LockFile] = foreign
		b.refused(protocol.JobPlan, "providers lock -platform="+providers.Platform)
		b.files[providers.LockFile] = strings.Replace(foreign, `="]`, fmt.Sprintf(`=", "zh:%x"]`, sha256.Sum256(genuine)), 1)
		b.do(protocol.JobPlan, run.Succeeded)

		// From here on, a download would fail.
		b.check(os.WriteFile(filepath.Join(mirror, slot), zipped("nothing", nil), 0o600))
		b.files[providers.LockFile] = lockFile
		b.do(protocol.JobPlan, run.Succeeded)
		delete(b.files, providers.LockFile)
		b.publish(mirror, "time")
		b.files["more.tf"] = `resource "time_static" "t" {}`
		b.contains(
			b.do(protocol.JobPlan, run.Succeeded).LockFile,
			regexp.MustCompile(`"(h1|zh):.*"`).FindAllString(lockFile, -1)...,
		)
		if b.do(protocol.JobApply, run.Succeeded).called("init") {
			t.Error("a package that was downloaded beside a stored one was not kept")
		}

		if after := must(os.Stat(stored[0])); len(stored) != 1 || !spool.Unchanged(before, after) || after.Mode()&0o222 != 0 {
			t.Errorf("the store holds %q, with mode %s; rewritten: %v", stored, after.Mode(), !spool.Unchanged(before, after))
		}
	})
}
