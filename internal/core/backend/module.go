package backend

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

// Lookup asks a worker to use the module's own backend block, or hosted state if there is none.
type Lookup struct {
	// Required says that the spec asks for the module's backend, so that having none is an error.
	Required bool `json:"required,omitempty"`
	// Files, relative to the root module, and then Config complete the block.
	Files  []string `json:"files,omitempty"`
	Config Settings `json:"config,omitempty"`
}

// InitFlags returns the options that give init the lookup's settings. Later ones win.
func (l Lookup) InitFlags() []string {
	var flags []string
	for _, file := range l.Files {
		flags = append(flags, "-backend-config="+file)
	}
	for _, name := range slices.Sorted(maps.Keys(l.Config)) {
		flags = append(flags, "-backend-config="+name+"="+l.Config.text(name))
	}
	return flags
}

// IsOwn reports whether a module with this type of backend keeps its own state. For the other types, Furrow hosts it.
func IsOwn(kind string) bool {
	return !slices.Contains([]string{"", "local", "cloud", "remote"}, kind)
}

// requiredArguments lists, for each backend, the arguments that are needed to locate the state.
var requiredArguments = map[string][]string{
	"s3":         {"bucket", "key"},
	"azurerm":    {"storage_account_name", "container_name", "key"},
	"gcs":        {"bucket"},
	"http":       {"address"},
	"pg":         {"conn_str"},
	"consul":     {"path"},
	"kubernetes": {"secret_suffix"},
	"oss":        {"bucket"},
	"cos":        {"bucket"},
	"oci":        {"bucket", "namespace"},
}

func inEnvironment(kind, argument string, env map[string]string) bool {
	switch kind + "." + argument {
	case "http.address":
		return env["TF_HTTP_ADDRESS"] != ""
	case "pg.conn_str":
		return env["PG_CONN_STR"]+env["PGHOST"]+env["PGDATABASE"] != ""
	}
	return false
}

// Missing returns the required arguments of a backend that are neither given nor in the environment.
func Missing(kind string, given []string, env map[string]string) []string {
	var missing []string
	for _, name := range requiredArguments[kind] {
		if !slices.Contains(given, name) && !inEnvironment(kind, name, env) {
			missing = append(missing, name)
		}
	}
	return missing
}

// Recorded returns the target of a module's own backend, from the settings that init recorded, as a JSON object.
// env is the run's own environment.
func Recorded(kind string, config []byte, workspace string, env map[string]string) (Target, error) {
	var settings ctyjson.SimpleJSONValue
	if err := json.Unmarshal(config, &settings); err != nil {
		return Target{}, fmt.Errorf("read the settings of the %s backend: %w", kind, err)
	}
	if !settings.Type().IsObjectType() {
		return Target{}, fmt.Errorf("init recorded no settings for the %s backend", kind)
	}
	file := hclwrite.NewEmptyFile()
	block := file.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock("backend", []string{kind})
	writeSettings(block.Body(), settings.Value)

	t := Target{Type: kind, HCL: string(file.Bytes()), Workspace: workspace, FromModule: true}
	place, known := placeOf(t, env)
	if !known {
		// For a backend that Furrow does not know, any argument may move the state or be a password, so all are hashed.
		place = kind + "://" + shortHash(t.HCL) + workspaceSuffix(workspace)
	}
	t.Location = place
	t.Digest = digest(place)
	return t, nil
}

// writeSettings leaves out what is not set, since another version of the engine may not know its name.
func writeSettings(body *hclwrite.Body, settings cty.Value) {
	values := settings.AsValueMap()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		switch {
		case value.IsNull() || !hclsyntax.ValidIdentifier(name):
		case isBlocks(value):
			for _, inner := range value.AsValueSlice() {
				writeSettings(body.AppendNewBlock(name, nil).Body(), inner)
			}
		case value.Type().IsObjectType():
			fields := value.AsValueMap()
			maps.DeleteFunc(fields, func(_ string, field cty.Value) bool { return field.IsNull() })
			body.SetAttributeValue(name, cty.ObjectVal(fields))
		default:
			body.SetAttributeValue(name, value)
		}
	}
}

// isBlocks reports whether a recorded value stands for nested blocks, which are recorded as a list of objects.
func isBlocks(value cty.Value) bool {
	if !value.Type().IsTupleType() {
		return false
	}
	return !slices.ContainsFunc(value.AsValueSlice(), func(v cty.Value) bool { return !v.Type().IsObjectType() })
}

// Settings are arguments of a backend block, by name.
type Settings map[string]json.RawMessage

// text returns a value as -backend-config takes it: a string as it is, and anything else as HCL.
func (s Settings) text(name string) string {
	var text string
	if json.Unmarshal(s[name], &text) == nil {
		return text
	}
	var value ctyjson.SimpleJSONValue
	if json.Unmarshal(s[name], &value) != nil || value.Type().IsPrimitiveType() {
		return strings.TrimSpace(string(s[name]))
	}
	return string(bytes.TrimSpace(hclwrite.TokensForValue(value.Value).Bytes()))
}
