package discover

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"

	"furrow/internal/core/engine"
	"furrow/internal/manifest/node"
)

// unknownMark stands for the value of an environment variable that only the Atlantis server has.
const unknownMark = "\uFFFD"

// readWorkflow takes the options that a workflow gives to init and plan, and notes every other step.
func (p *project) readWorkflow(report *node.Report, workflow *node.Node) {
	env := map[string]string{
		"WORKSPACE": p.workspace, "PROJECT_NAME": p.name, "REPO_REL_DIR": p.dir, "DIR": ".", "PLANFILE": "plan",
		"ATLANTIS_TERRAFORM_VERSION": "", "COMMENT_ARGS": "",
	}
	expand := func(text string) string {
		return os.Expand(text, func(name string) string {
			if value, ok := env[name]; ok {
				return value
			}
			return unknownMark
		})
	}
	steps := slices.Concat(listAt(report, workflow, "plan", "steps"), listAt(report, workflow, "apply", "steps"))
	for _, step := range steps {
		switch {
		case step.Kind != node.Map || step.Get("apply") != nil || step.Get("show") != nil:
		case step.Get("init") != nil || step.Get("plan") != nil:
			var line []string
			for _, word := range slices.Concat(listAt(report, step, "init", "extra_args"),
				listAt(report, step, "plan", "extra_args")) {
				line = append(line, word.Text)
			}
			// Atlantis joins the arguments, and gives the line to a shell.
			p.readCommand(step, expand("engine init "+strings.Join(line, " ")))
		case step.Get("run") != nil:
			script := strings.ReplaceAll(cmp.Or(step.TextAt("run"), step.TextAt("run", "command")), "\\\n", " ")
			for line := range strings.SplitSeq(strings.ReplaceAll(script, "&&", "\n"), "\n") {
				p.readCommand(step, expand(line))
			}
		case step.Get("env", "value") != nil:
			name := step.TextAt("env", "name")
			env[name] = expand(step.TextAt("env", "value"))
			p.readEnvironment(step, name, env[name])
		default:
			p.noteStep(step)
		}
	}
}

func (p *project) noteStep(step *node.Node) {
	p.note(step, "This step is not carried over. If plans need it, commit what it makes, or set it in a Profile's env.")
}

func (p *project) readEnvironment(step *node.Node, name, value string) {
	switch {
	case name == "TF_CLI_ARGS_init" || name == "TF_CLI_ARGS_plan":
		p.readCommand(step, "engine init "+value)
	case name == "TF_WORKSPACE" && !strings.Contains(value, unknownMark):
		p.workspace = value
	default:
		// A value may be a secret, so even a TF_VAR_ stays out of the document.
		p.note(step, "The environment variable %s is not carried over. If plans need it, set it in a Profile.", name)
	}
}

// readCommand takes the options of one call of the engine.
func (p *project) readCommand(step *node.Node, line string) {
	words, err := shellwords.Parse(line)
	if err == nil && (len(words) == 0 || strings.HasPrefix(words[0], "#")) {
		return
	}
	if err != nil || len(words) < 2 || !slices.Contains([]string{"engine", "terraform", "tofu"}, path.Base(words[0])) {
		p.noteStep(step)
		return
	}
	if binary := engine.Binary(path.Base(words[0])); binary != "engine" {
		p.engine.Binary = cmp.Or(p.engine.Binary, binary)
	}
	switch last := words[len(words)-1]; {
	case words[1] == "init" || words[1] == "plan":
		p.readOptions(step, words[2:])
	case words[1] == "workspace" && len(words) > 3 && !strings.Contains(last, unknownMark):
		p.workspace = last
	case words[1] != "apply" && words[1] != "show":
		p.noteStep(step)
	}
}

// harmlessOptions change only how the engine behaves, and not what it plans.
var harmlessOptions = []string{
	"input", "no-color", "out", "lock", "lock-timeout", "reconfigure", "parallelism", "compact-warnings", "upgrade",
	"detailed-exitcode", "json",
}

func (p *project) readOptions(step *node.Node, words []string) {
	for i := 0; i < len(words); i++ {
		if !strings.HasPrefix(words[i], "-") {
			continue
		}
		option, value, joined := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		if !joined && i+1 < len(words) && !strings.HasPrefix(words[i+1], "-") {
			i++
			value = words[i]
		}
		name, text, isSetting := strings.Cut(value, "=")
		switch {
		case slices.Contains(harmlessOptions, option) || option == "refresh" && value != "false":
		case strings.Contains(value, unknownMark):
			p.note(step, "A value of -%s comes from the Atlantis server's environment. Add it to the document.", option)
		case option == "var-file":
			p.varFiles = append(p.varFiles, path.Clean(value))
		case option == "var" && isSetting:
			p.variables[name] = text
		case option == "backend-config" && isSetting:
			p.backendConfig[name] = text
		case option == "backend-config":
			p.backendFiles = append(p.backendFiles, path.Clean(value))
		default:
			p.note(step, "The option -%s is not carried over.", option)
		}
	}
}
