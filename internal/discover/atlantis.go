package discover

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/core/backend"
	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
	"furrow/internal/core/workspace"
	"furrow/internal/manifest/filesys"
	"furrow/internal/manifest/node"
)

const atlantisFile = "atlantis.yaml"

// project is an entry of atlantis.yaml, with what its workflow gives the engine.
type project struct {
	name, dir, workspace string
	// where is the entry's file and line.
	where                    string
	engine                   engine.Choice
	dependsOn, whenModified  []*node.Node
	needsApproval            bool
	varFiles, backendFiles   []string
	variables, backendConfig map[string]string
	notes                    []Note
}

// projectFields are those that are either carried over, or about pull requests and so of no account here.
var projectFields = []string{
	"name", "dir", "workspace", "workflow", "terraform_version", "terraform_distribution", "autoplan", "depends_on",
	"apply_requirements", "plan_requirements", "import_requirements", "delete_source_branch_on_merge", "repo_locking",
	"repo_locks", "silence_pr_comments", "branch", "execution_order_group", "policy_check", "custom_policy_check",
}

// readAtlantis returns the environments that atlantis.yaml declares, by directory.
func (c *checkout) readAtlantis() (map[string][]environment, error) {
	byDir := map[string][]environment{}
	i := slices.IndexFunc([]string{atlantisFile, "atlantis.yml"}, c.exists)
	if i < 0 {
		return byDir, nil
	}
	file := []string{atlantisFile, "atlantis.yml"}[i]
	data, err := filesys.ReadFile(filesys.Disk{}, c.absolute(file))
	if err != nil {
		return nil, fault.New(fault.Invalid, "%s %v", file, err)
	}
	projects, err := parseAtlantis(file, data, slices.Sorted(maps.Keys(c.modules)))
	if err != nil {
		return nil, err
	}
	if len(projects) == 0 {
		c.notes = append(c.notes, notef(file, "This file has no projects, so roots and environments are found without it."))
	}
	for _, p := range projects {
		switch dir := c.resolve(p.dir); {
		case c.wrapped[dir]:
		case c.modules[dir] == nil:
			c.notes = append(c.notes, notef(p.where, "%s holds no module, so this project has no document.", p.dir))
		default:
			p.dir = dir
			byDir[dir] = append(byDir[dir], c.environmentOfProject(p))
		}
	}
	return byDir, nil
}

// parseAtlantis returns the file's projects. A dir that is a pattern gives one for each of the modules that it matches.
func parseAtlantis(file string, data []byte, modules []string) (projects []*project, err error) {
	var report node.Report
	documents := report.Parse(file, data)
	if len(documents) == 0 {
		return nil, report.Err()
	}
	top := documents[0]
	if len(documents) > 1 {
		report.ErrorAt(documents[1].Pos, "Atlantis reads only one document; remove this one, or the --- before it")
	}
	if report.Expect(top, node.Map) && top.Get("projects") == nil {
		if near := node.Nearest("projects", top.Keys()); near != "" {
			report.Errorf(top.Get(near), "unknown field; did you mean projects?")
		}
	}
	for _, entry := range listAt(&report, top, "projects") {
		if !report.Expect(entry, node.Map) || !report.Require(entry, "dir") {
			continue
		}
		dir := path.Clean(strings.TrimLeft(entry.TextAt("dir"), "/"))
		if entry.TextAt("dir") == "" || !fs.ValidPath(dir) {
			report.Errorf(entry.Get("dir"), "give a directory in the repository, or . for its top")
			continue
		}
		for _, dir := range matchingDirs(dir, modules) {
			projects = append(projects, readProject(&report, top, entry, dir))
		}
	}
	return projects, report.Err()
}

func listAt(report *node.Report, n *node.Node, at ...string) []*node.Node {
	if n.Get(at...).Absent() || !report.Expect(n.Get(at...), node.List) {
		return nil
	}
	return n.ItemsAt(at...)
}

func matchingDirs(dir string, modules []string) []string {
	if !strings.Contains(dir, "*") {
		return []string{dir}
	}
	wildcards := strings.NewReplacer(`\*\*/`, "(.*/)?", `\*\*`, ".*", `\*`, "[^/]*")
	pattern, err := regexp.Compile("^" + wildcards.Replace(regexp.QuoteMeta(dir)) + "$")
	if err != nil {
		return []string{dir}
	}
	return slices.DeleteFunc(slices.Clone(modules), func(module string) bool { return !pattern.MatchString(module) })
}

func readProject(report *node.Report, top, entry *node.Node, dir string) *project {
	p := &project{
		name: entry.TextAt("name"), dir: dir, workspace: cmp.Or(entry.TextAt("workspace"), backend.DefaultWorkspace),
		where:     entry.String(),
		dependsOn: listAt(report, entry, "depends_on"), whenModified: listAt(report, entry, "autoplan", "when_modified"),
		variables: map[string]string{}, backendConfig: map[string]string{},
	}
	p.engine.Version = entry.TextAt("terraform_version")
	switch entry.TextAt("terraform_distribution") {
	case "":
	case "opentofu":
		p.engine.Binary = engine.Tofu
	case "terraform":
		p.engine.Binary = engine.Terraform
	default:
		report.Errorf(entry.Get("terraform_distribution"), "give terraform or opentofu")
	}
	p.needsApproval = slices.ContainsFunc(listAt(report, entry, "apply_requirements"),
		func(n *node.Node) bool { return n.Text == "approved" })
	for _, field := range entry.Keys() {
		switch at := entry.Get(field); {
		case !slices.Contains(projectFields, field):
			p.note(at, "A project has no field %s, so it is passed over; %s", field, node.Suggest(field, projectFields))
		case field == "branch":
			p.note(at, "The project is for some branches only. Check the ref in its spec.source.")
		case field == "execution_order_group":
			p.note(at, "Furrow has no groups. Where the order matters, name the earlier workspaces in spec.dependsOn.")
		case strings.HasSuffix(field, "policy_check") && at.Text == "true":
			p.note(at, "Policy checks are not carried over. Declare them as a PolicySet.")
		}
	}
	name := entry.TextAt("workflow")
	workflow := top.Get("workflows", cmp.Or(name, "default"))
	if workflow == nil && name != "" {
		p.note(entry.Get("workflow"), "The workflow %s is not in this file. If it is on the Atlantis server, "+
			"add its variable files and backend settings to the document.", name)
	}
	p.readWorkflow(report, workflow)
	return p
}

func (p *project) note(at *node.Node, format string, args ...any) {
	p.notes = append(p.notes, notef(at.String(), format, args...))
}

func (c *checkout) environmentOfProject(p *project) environment {
	env := environment{chosenName: p.name, cliWorkspace: p.workspace, project: p}
	// Atlantis passes this file unasked, and last.
	if own := "env/" + p.workspace + ".tfvars"; c.exists(path.Join(p.dir, own)) && !slices.Contains(p.varFiles, own) {
		p.varFiles = append(p.varFiles, own)
	}
	load := func(names []string) (files []*settingsFile) {
		for _, name := range names {
			file := path.Join(p.dir, name)
			if path.IsAbs(name) || c.resolve(file) == "" {
				p.notes = append(p.notes, notef(p.where, "The workflow names %s, which is not in the checkout. "+
					"Give its values to the workspace in another way.", file))
				continue
			}
			files = append(files, c.loadSettings(file))
		}
		return files
	}
	env.varFiles = load(p.varFiles)
	env.backendFiles = load(p.backendFiles)
	if p.workspace != backend.DefaultWorkspace {
		env.name = p.workspace
	} else if len(env.varFiles) > 0 && p.name != "" {
		last := env.varFiles[len(env.varFiles)-1]
		env.name = nameBelow(path.Dir(last.path), last)
	}
	return env
}

// fillIn adds the project's own settings to its workspace. The family is the root, and the modules that it calls.
func (p *project) fillIn(w *Workspace, family []*module) {
	w.Notes = append(w.Notes, p.notes...)
	w.Spec.TextVars = p.variables
	if p.needsApproval {
		w.Spec.Approval = workspace.ApproveManual
	}
	for name, text := range p.backendConfig {
		value, _ := json.Marshal(text) // A string always encodes.
		if problems := (backend.Settings{name: value}).Validate(); len(problems) > 0 {
			w.note(p.where, "The backend's %s is left out: %s.", name, problems[0].Message)
		} else if w.Spec.Backend == workspace.ModuleBackend {
			if w.Spec.BackendConfig == nil {
				w.Spec.BackendConfig = backend.Settings{}
			}
			w.Spec.BackendConfig[name] = value
		}
	}
	for _, pattern := range p.whenModified {
		if p.followedAnyway(pattern.Text, family, w.Spec) {
			continue
		}
		problems := workspace.Spec{Source: "./root", Paths: []string{pattern.Text}}.Validate()
		if len(problems) > 0 {
			w.note(pattern.String(), "This pattern is left out of spec.paths: %s.", problems[0].Message)
		} else {
			w.Spec.Paths = append(w.Spec.Paths, pattern.Text)
		}
	}
}

// configurationPattern matches a pattern that is only for files which the engine itself reads.
var configurationPattern = regexp.MustCompile(`\.(tf|tofu|tfvars)(\*|\.json|\.\*)?$|(\.lock|terragrunt)\.hcl$`)

// followedAnyway reports whether a pattern of when_modified is only for code and variable files. Furrow knows which of
// those a run reads, so the pattern would add nothing but needless runs. An exclusion has nothing left to exclude.
func (p *project) followedAnyway(pattern string, family []*module, spec workspace.Spec) bool {
	if pattern == "" || strings.HasPrefix(pattern, "!") || configurationPattern.MatchString(pattern) {
		return true
	}
	dir := path.Join(p.dir, strings.TrimRight(pattern, "*/."))
	// A directory of every environment's settings would run each of them for a change to any.
	holdsSettings := func(file string) bool { return path.Dir(path.Join(p.dir, file)) == dir }
	if slices.ContainsFunc(slices.Concat(spec.VarFiles, spec.BackendConfigFiles), holdsSettings) {
		return true
	}
	return slices.ContainsFunc(family, func(m *module) bool { return m.dir == dir || m.dir != p.dir && holds(dir, m.dir) })
}
