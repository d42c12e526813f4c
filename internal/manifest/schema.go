package manifest

import (
	"encoding/json"
	"path"
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"furrow/internal/core/document"
	"furrow/internal/core/notify"
	"furrow/internal/core/run"
	"furrow/internal/core/workspace"
	"furrow/internal/manifest/node"
	"furrow/internal/protocol"
)

const definitions = "#/definitions/"

// Schema returns the JSON Schema of the native documents, made from the types that they are read into.
func Schema() ([]byte, error) {
	registry := huma.NewMapRegistry(definitions, definitionName)
	registry.RegisterTypeAlias(reflect.TypeFor[node.Node](), reflect.TypeFor[json.RawMessage]())
	var kinds []*huma.Schema
	for _, t := range document.Types {
		kinds = append(kinds, kindSchema(registry, t.Kind))
	}
	for name, schema := range registry.Map() {
		refine(schema, registry.TypeFromRef(definitions+name))
	}
	text, err := json.MarshalIndent(struct {
		Dialect     string                  `json:"$schema"`
		Title       string                  `json:"title"`
		OneOf       []*huma.Schema          `json:"oneOf"`
		Definitions map[string]*huma.Schema `json:"definitions"`
	}{"http://json-schema.org/draft-07/schema#", "Furrow document", kinds, registry.Map()}, "", "  ")
	return append(text, '\n'), err
}

func definitionName(t reflect.Type, _ string) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return path.Base(t.PkgPath()) + "." + t.Name()
}

func kindSchema(registry huma.Registry, kind protocol.Kind) *huma.Schema {
	s := huma.SchemaFromType(registry, readers[kind].written)
	s.Title = string(kind)
	s.Required = []string{"apiVersion", "kind", "metadata"}
	s.Properties["apiVersion"].Enum = []any{protocol.APIVersion}
	s.Properties["kind"].Enum = []any{kind}
	return s
}

// refine adds what the reader checks but a struct's tags do not say.
func refine(s *huma.Schema, t reflect.Type) {
	for name, field := range node.FieldsOf(t) {
		property, fieldType := s.Properties[name], t.FieldByIndex(field).Type
		switch fieldType.Kind() {
		case reflect.Slice:
			property = property.Items
			fieldType = fieldType.Elem()
		case reflect.Int:
			property.Format = "" // OpenAPI's word, which JSON Schema lacks
		}
		if words := wordsOf(fieldType); words != nil {
			property.Enum = words
		}
		switch fieldType {
		case reflect.TypeFor[workspace.Duration]():
			property.Pattern = "^[0-9]+[smhd]$"
		case reflect.TypeFor[map[string]string]():
			property.AdditionalProperties = map[string][]string{"type": {"string", "number", "boolean"}}
		}
	}
	s.Required = slices.DeleteFunc(s.Required, func(name string) bool {
		return slices.Contains(optionalFields(t), name)
	})
}

// optionalFields returns the fields of a type that are always printed, but that users may leave out.
func optionalFields(t reflect.Type) []string {
	switch t {
	case reflect.TypeFor[workspace.Child]():
		return []string{"spec"}
	case reflect.TypeFor[policySetSpec]():
		return []string{"policies"} // A policies.hcl may list them.
	}
	return nil
}

// wordsOf returns the allowed values of a type that is an enumeration.
func wordsOf(t reflect.Type) []any {
	switch t {
	case reflect.TypeFor[workspace.Policy]():
		return []any{
			workspace.FullControl, workspace.ApplyOnly, workspace.CreateOnly, workspace.Observe, "create-update-only",
			"observe-only",
		}
	case reflect.TypeFor[workspace.Approval]():
		return []any{workspace.ApproveAuto, workspace.ApproveDestructive, workspace.ApproveReviewed, workspace.ApproveManual}
	case reflect.TypeFor[workspace.Execution]():
		return []any{workspace.RemoteExecution, workspace.LocalExecution}
	case reflect.TypeFor[workspace.Audience]():
		return []any{workspace.WholeProject, workspace.WholeOrganization}
	case reflect.TypeFor[notify.Format]():
		return []any{notify.Webhook, notify.Slack}
	case reflect.TypeFor[notify.EventType]():
		return []any{
			notify.DriftFound, notify.DriftRepaired, notify.ApprovalNeeded, notify.RunFailed, notify.WorkspaceHeld,
			notify.CheckOverdue, notify.AssertionFailed, notify.AssertionPassed,
		}
	case reflect.TypeFor[run.Enforcement]():
		return []any{run.Mandatory, run.Advisory}
	case reflect.TypeFor[run.StageName]():
		return []any{run.PrePlan, run.PostPlan, run.PreApply, run.PostApply}
	}
	return nil
}
