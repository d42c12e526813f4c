package discover

import (
	"cmp"
	"os"
	"path"
	"regexp"
	"strings"

	"furrow/internal/core/engine"
)

// toolVersion finds an engine's version in the files of asdf and mise.
var toolVersion = regexp.MustCompile(`(?m)^\s*(terraform|opentofu)(?:\s*=\s*["']|[ \t]+)(v?[0-9][0-9A-Za-z.-]*)`)

// chooseEngines names the engine that wrote each state, since the other one may leave it unusable for the old pipeline.
func (c *checkout) chooseEngines(all []*Workspace) {
	used := c.enginesInPipelines()
	for _, w := range all {
		w.Spec.Engine.Binary = c.binaryOf(w)
		used[w.Spec.Engine.Binary] = true
	}
	for _, w := range all {
		// A team that shows one engine everywhere else uses it here too.
		for _, binary := range []engine.Binary{engine.Terraform, engine.Tofu} {
			if used[binary] && used[engine.Terraform] != used[engine.Tofu] {
				w.Spec.Engine.Binary = cmp.Or(w.Spec.Engine.Binary, binary)
			}
		}
		if w.Spec.Engine.Binary == "" {
			w.Remarks = append(w.Remarks, "Nothing names the engine, so OpenTofu runs. For Terraform, set spec.engine.binary.")
		}
		c.chooseVersion(w)
	}
}

func (c *checkout) enginesInPipelines() map[engine.Binary]bool {
	const dir = ".github/workflows"
	text := c.text(".gitlab-ci.yml")
	entries, _ := os.ReadDir(c.absolute(dir)) // Many checkouts have none.
	for _, entry := range entries {
		text += c.text(path.Join(dir, entry.Name()))
	}
	return map[engine.Binary]bool{
		engine.Terraform: strings.Contains(text, "/setup-terraform") || strings.Contains(text, "hashicorp/terraform:"),
		engine.Tofu:      strings.Contains(text, "opentofu/"),
	}
}

// binaryOf returns the engine that a root's own files show, or "".
func (c *checkout) binaryOf(w *Workspace) engine.Binary {
	project := w.env.project
	lock := c.text(path.Join(w.root.dir, ".terraform.lock.hcl"))
	tofuPin := c.pinnedVersion(w.root.dir, engine.Tofu)
	terraformPin := c.pinnedVersion(w.root.dir, engine.Terraform)
	tooOldForTofu := engine.Choice{Binary: engine.Tofu, Version: w.root.requiredVersion}.Allow(engine.Supported) != nil
	switch {
	case project != nil && project.engine.Binary != "":
		return project.engine.Binary
	case w.root.tofuOnly:
		return engine.Tofu
	case tofuPin.file != "" && tofuPin.distance < terraformPin.distance:
		return engine.Tofu
	case terraformPin.file != "" && terraformPin.distance < tofuPin.distance:
		return engine.Terraform
	case strings.Contains(lock, `"registry.opentofu.org/`):
		return engine.Tofu
	case strings.Contains(lock, `"registry.terraform.io/`), tooOldForTofu, project != nil:
		return engine.Terraform
	case isRemote(w.root.backendKind()) && w.root.backend.arguments["hostname"] == nil:
		return engine.Terraform
	}
	return ""
}

// pin is a version that a version manager's file names.
type pin struct {
	file, version string
	// distance counts the directories between the root and the file. With no file, it is beyond the top.
	distance int
}

func (c *checkout) pinnedVersion(root string, binary engine.Binary) pin {
	dirs := upwards(root)
	for distance, dir := range dirs {
		if file := path.Join(dir, binary.VersionFile()); c.exists(file) {
			// A run reports a file that is not valid.
			request, _ := engine.ParseVersionFile(file, []byte(c.text(file)))
			return pin{file, request.String(), distance}
		}
		for _, name := range []string{".tool-versions", "mise.toml", ".mise.toml"} {
			for _, match := range toolVersion.FindAllStringSubmatch(c.text(path.Join(dir, name)), -1) {
				version := match[2]
				if strings.Count(version, ".") < 2 {
					// To mise, 1.9 means the newest 1.9.x.
					version = "~> " + version + ".0"
				}
				if (match[1] == "terraform") == (binary == engine.Terraform) {
					return pin{path.Join(dir, name), version, distance}
				}
			}
		}
	}
	return pin{distance: len(dirs)}
}

func (c *checkout) chooseVersion(w *Workspace) {
	binary := cmp.Or(w.Spec.Engine.Binary, engine.Tofu)
	chosen := c.pinnedVersion(w.root.dir, binary)
	if project := w.env.project; project != nil && project.engine.Version != "" {
		chosen = pin{file: project.where, version: project.engine.Version}
	}
	if chosen.version == "" {
		chosen = pin{file: w.root.dir, version: w.root.requiredVersion}
	}
	if chosen.version == "" {
		return
	}
	choice := engine.Choice{Binary: binary, Version: strings.TrimPrefix(strings.TrimLeft(chosen.version, "= "), "v")}
	if err := choice.Allow(engine.Supported); err != nil {
		w.note(chosen.file, "Furrow cannot run this version: %v.", err)
		return
	}
	if chosen.file == w.root.dir {
		// Runs obey the constraint by themselves, and a copy would only go stale.
		w.Remarks = append(w.Remarks, "The version is the newest that required_version allows: "+chosen.version)
		return
	}
	w.Spec.Engine.Version = choice.Version
	remark := "The version is from " + chosen.file + "."
	if path.Base(chosen.file) == binary.VersionFile() {
		remark += " Remove it here to follow that file."
	}
	w.Remarks = append(w.Remarks, remark)
}
