package hcpapi

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"furrow/internal/core/state"
	"furrow/internal/server/blob"
	"furrow/internal/server/views"
)

type outputAttributes struct {
	Name         string          `json:"name"`
	Sensitive    bool            `json:"sensitive"`
	Type         string          `json:"type"`
	DetailedType json.RawMessage `json:"detailed-type"`
	Value        json.RawMessage `json:"value"`
}

const outputIDPrefix = "wsout-"

func outputResource(owner, name string, output state.Output) resource {
	kind := "object"
	switch value := string(output.Value); {
	case strings.HasPrefix(value, "["):
		kind = "array"
	case !strings.HasPrefix(value, "{"):
		kind = strings.Trim(string(output.Type), `"`)
	}
	return resource{
		Type: "state-version-outputs", ID: outputIDPrefix + base64.RawURLEncoding.EncodeToString([]byte(owner+"/"+name)),
		Attributes: outputAttributes{
			Name:         name,
			Sensitive:    output.Sensitive,
			Type:         kind,
			DetailedType: output.Type,
			Value:        output.Value,
		},
	}
}

// outputResources leaves out sensitive values, which the CLI then asks for one by one.
func (a api) outputResources(r *http.Request, owner string) (all []resource, err error) {
	shown, err := a.States.StateOutputs(r.Context(), caller(r), owner)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(shown.Outputs)) {
		output := shown.Outputs[name]
		inexact := !state.SurvivesFloat64(output.Value) || output.Sensitive && shown.Inexact
		if client(r).Binary != "" && inexact {
			// The CLI would round it. Given no type, it reads the outputs from the state itself.
			output.Type = nil
		}
		all = append(all, outputResource(owner, name, output))
	}
	for _, name := range shown.Withheld {
		all = append(all, withheldOutput(r, owner, name))
	}
	return all, nil
}

// withheldOutput stands for a sensitive output that the caller may not reveal. The stock CLI asks for each sensitive
// value, and prints no output at all if one is refused. So it gets a note, under a name that no script can mistake.
func withheldOutput(r *http.Request, owner, name string) resource {
	if client(r).Binary == "" {
		return outputResource(owner, name, state.Output{Sensitive: true, Type: json.RawMessage(`"dynamic"`)})
	}
	note := state.Output{Type: json.RawMessage(`"string"`), Value: json.RawMessage(`"revealing it needs plan access"`)}
	return outputResource(owner, name+" (sensitive)", note)
}

// writeOutputs answers with all of them, since the CLI reads only one page, unless the request names a page.
func (a api) writeOutputs(w http.ResponseWriter, r *http.Request, owner string) error {
	all, err := a.outputResources(r, owner)
	if err != nil {
		return err
	}
	if query := r.URL.Query(); query.Has("page[number]") || query.Has("page[size]") {
		return writePage(w, pagingOf(r), pageOf(pagingOf(r), all), len(all), itself)
	}
	return writeAll(w, all, itself)
}

// workspaceOutputs returns a workspace's outputs in the form that is included with it.
func (a api) workspaceOutputs(r *http.Request, ws views.Workspace) ([]resource, error) {
	all, err := a.outputResources(r, blob.StateOwner(ws.Workspace))
	for i, output := range all {
		attributes := output.Attributes.(outputAttributes)
		all[i].Type = "workspace-outputs"
		all[i].Attributes = struct {
			outputAttributes
			OutputType string `json:"output-type"`
		}{attributes, attributes.Type}
	}
	return all, err
}

func (a api) currentOutputs(w http.ResponseWriter, r *http.Request) error {
	ws, err := a.Workspaces.Workspace(r.Context(), caller(r), workspaceRef(r))
	if err != nil {
		return err
	}
	if ws.State.HostedEncrypted() && client(r).Binary != "" {
		// The outputs are unknown here. An entry with no type has the CLI decrypt the state and read them there.
		return writeAll(w, []resource{outputResource(ws.State.VersionID, "(encrypted)", state.Output{})}, itself)
	}
	return a.writeOutputs(w, r, blob.StateOwner(ws.Workspace))
}

func (a api) versionOutputs(w http.ResponseWriter, r *http.Request) error {
	v, err := a.States.StateVersion(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return a.writeOutputs(w, r, v.ID)
}

func (a api) getOutput(w http.ResponseWriter, r *http.Request) error {
	// An ID that does not decode names no output.
	decoded, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(r.PathValue("id"), outputIDPrefix))
	owner, name, _ := strings.Cut(strings.ToValidUTF8(string(decoded), ""), "/")
	output, err := a.States.StateOutput(r.Context(), caller(r), owner, name)
	if err != nil {
		return err
	}
	return writeOne(w, http.StatusOK, outputResource(owner, name, output))
}
