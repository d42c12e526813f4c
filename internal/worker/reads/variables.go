package reads

import (
	"encoding/json"
	"maps"
	"path"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"furrow/internal/core/run"
	"furrow/internal/terraform/partial"
	"furrow/internal/terraform/tfmodule"
)

// values has the forms that each variable's value may take.
type values = map[string][]hclsyntax.Expression

func unknownValue() []hclsyntax.Expression {
	return []hclsyntax.Expression{partial.Literal(partial.Unknown)}
}

// rootValues returns what the root module is given. Later sources win, as they do in the engine.
func (s *scan) rootValues() partial.Root {
	root := partial.Root{Cwd: path.Join(s.job.Tree, s.job.Root), Workspaces: s.job.Workspaces, Values: values{}}
	// These differ from run to run.
	for _, block := range s.config(s.job.Root).Blocks {
		if block.Type == "variable" && run.IsContextVariable(block.Label()) {
			root.Values[block.Label()] = unknownValue()
		}
	}
	for name, text := range s.job.Env {
		if variable, ok := strings.CutPrefix(name, run.InputPrefix); ok {
			root.Values[variable] = s.textValue(variable, text)
		}
	}
	s.readValues(&root, "terraform.tfvars")
	s.readValues(&root, "terraform.tfvars.json")
	for _, entry := range s.entries(s.job.Root) {
		if strings.HasSuffix(strings.TrimSuffix(entry.Name(), ".json"), ".auto.tfvars") {
			s.readValues(&root, entry.Name())
		}
	}
	for name, options := range s.job.Env {
		if strings.HasPrefix(name, "TF_CLI_ARGS") && strings.Contains(options, "-var") {
			forget(&root)
		}
	}
	for _, name := range s.job.VarFiles {
		s.readValues(&root, name)
	}
	for name, raw := range s.job.Vars {
		root.Values[name] = s.jsonValue(name, raw)
	}
	for name, text := range s.job.TextVars {
		root.Values[name] = s.textValue(name, text)
	}
	return root
}

// forget notes a source of values that cannot be read, and so may have set any variable.
func forget(root *partial.Root) {
	clear(root.Values)
	root.MoreValues = true
}

func (s *scan) readValues(root *partial.Root, name string) {
	place := s.follow(s.job.Root, name).place
	if !s.exists(place) {
		return
	}
	src, ok := s.read(place, maxFile)
	file, err := partial.ParseValues(name, src)
	if !ok || err != nil {
		forget(root)
		return
	}
	maps.Copy(root.Values, file.Arguments)
}

// textValue returns both readings of a text, since the variable's type decides whether it is parsed.
func (s *scan) textValue(name, text string) []hclsyntax.Expression {
	if s.job.IsSecret(name, text) {
		return unknownValue()
	}
	forms := []hclsyntax.Expression{partial.Literal(text)}
	if trimmed := strings.TrimSpace(text); strings.HasPrefix(trimmed, "[") || strings.HasPrefix(trimmed, "{") {
		if collection, ok := tfmodule.ParseExpression([]byte(text)); ok {
			forms = append(forms, collection)
		}
	}
	return forms
}

func (s *scan) jsonValue(name string, raw json.RawMessage) []hclsyntax.Expression {
	file, err := partial.ParseValues("value.json", []byte(`{"value": `+string(raw)+`}`))
	if err != nil || s.job.IsSecret(name, string(raw)) {
		return unknownValue()
	}
	return file.Arguments["value"]
}
