// Package planjson turns the output of `show -json`, which holds secrets in clear,
// into forms that are safe to store and show.
package planjson

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"furrow/internal/core/mask"
)

// plan is the part of `show -json` that a diff is drawn from. Whatever is not named here is dropped,
// so that a field added by a later engine cannot carry a secret through.
type plan struct {
	FormatVersion string `json:"format_version"`
	planChanges
}

type planChanges struct {
	ResourceChanges    []resourceChange    `json:"resource_changes"`
	ResourceDrift      []resourceChange    `json:"resource_drift"`
	OutputChanges      map[string]change   `json:"output_changes"`
	RelevantAttributes []relevantAttribute `json:"relevant_attributes"`
	DeferredChanges    []deferredChange    `json:"deferred_changes,omitempty"`
	ActionInvocations  []actionInvocation  `json:"action_invocations,omitempty"`
}

type resourceChange struct {
	Address         string `json:"address"`
	PreviousAddress string `json:"previous_address,omitempty"`
	ModuleAddress   string `json:"module_address,omitempty"`
	Mode            string `json:"mode"`
	Type            string `json:"type"`
	Name            string `json:"name"`
	Index           any    `json:"index,omitempty"`
	IndexUnknown    bool   `json:"index_unknown,omitempty"`
	ProviderName    string `json:"provider_name"`
	Deposed         string `json:"deposed,omitempty"`
	Change          change `json:"change"`
	ActionReason    string `json:"action_reason,omitempty"`
}

// change holds decoded JSON whose shape only a provider knows. Numbers are json.Number.
type change struct {
	Actions         []string   `json:"actions"`
	Before          any        `json:"before"`
	After           any        `json:"after"`
	AfterUnknown    any        `json:"after_unknown,omitempty"`
	BeforeSensitive any        `json:"before_sensitive,omitempty"`
	AfterSensitive  any        `json:"after_sensitive,omitempty"`
	ReplacePaths    [][]any    `json:"replace_paths,omitempty"`
	Importing       *importing `json:"importing,omitempty"`
	GeneratedConfig string     `json:"generated_config,omitempty"`
}

type importing struct {
	ID       string `json:"id,omitempty"`
	Unknown  bool   `json:"unknown,omitempty"`
	Identity any    `json:"identity,omitempty"`
}

type relevantAttribute struct {
	Resource  string `json:"resource"`
	Attribute []any  `json:"attribute"`
}

type deferredChange struct {
	Reason         string         `json:"reason"`
	ResourceChange resourceChange `json:"resource_change"`
}

type actionInvocation struct {
	Address          string            `json:"address"`
	Type             string            `json:"type"`
	Name             string            `json:"name"`
	ProviderName     string            `json:"provider_name"`
	ConfigValues     any               `json:"config_values,omitempty"`
	ConfigSensitive  any               `json:"config_sensitive,omitempty"`
	ConfigUnknown    any               `json:"config_unknown,omitempty"`
	LifecycleTrigger *lifecycleTrigger `json:"lifecycle_action_trigger,omitempty"`
	InvokeTrigger    *struct{}         `json:"invoke_action_trigger,omitempty"`
}

type lifecycleTrigger struct {
	Resource   string `json:"triggering_resource_address"`
	Event      string `json:"action_trigger_event"`
	BlockIndex int    `json:"action_trigger_block_index"`
	ListIndex  int    `json:"actions_list_index"`
}

// decode keeps numbers as they are written.
func decode[T any](document []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("decode JSON: %w", err)
	}
	return nil
}

func parsePlan(showJSON []byte) (plan, error) {
	var p plan
	if err := decode(showJSON, &p); err != nil {
		return plan{}, fmt.Errorf("read the plan's JSON: %w", err)
	}
	if !strings.HasPrefix(p.FormatVersion, "1.") {
		return plan{}, fmt.Errorf("the plan's JSON has format version %q, and only 1.x is understood", p.FormatVersion)
	}
	return p, nil
}

func (p plan) outputNames() []string { return slices.Sorted(maps.Keys(p.OutputChanges)) }

func (c change) sides() (before, after side) {
	return side{value: c.Before, marks: c.BeforeSensitive}, side{
		value:   c.After,
		marks:   c.AfterSensitive,
		unknown: c.AfterUnknown,
	}
}

var instanceKey = regexp.MustCompile(`\["(?:[^"\\]|\\.)*"\]`)

// MaskAddress masks only instance keys. The names around them come from the configuration's text.
func MaskAddress(address string, m *mask.Masker) string {
	if !m.In(address) {
		return address
	}
	return instanceKey.ReplaceAllStringFunc(address, func(key string) string {
		return `["` + m.Text(key[2:len(key)-2]) + `"]`
	})
}

// encode writes decoded JSON back, with sorted keys.
func encode(value any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // What was decoded always encodes.
	return strings.TrimSuffix(b.String(), "\n")
}
