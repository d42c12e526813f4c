package hcpapi

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/server/control"
	"furrow/internal/server/httpx"
)

type stateVersionAttributes struct {
	Status           string `json:"status"`
	Serial           int64  `json:"serial"`
	Size             int    `json:"size"`
	CreatedAt        string `json:"created-at"`
	TerraformVersion string `json:"terraform-version"`
	Processed        bool   `json:"resources-processed"`
	DownloadURL      string `json:"hosted-state-download-url,omitempty"`
	UploadURL        string `json:"hosted-state-upload-url,omitempty"`
	JSONUploadURL    string `json:"hosted-json-state-upload-url,omitempty"`
}

func (a api) stateVersionResource(r *http.Request, v *state.Version) resource {
	attributes := stateVersionAttributes{Status: "pending", Serial: v.Serial, Size: v.Size, CreatedAt: timestamp(v.CreatedAt), TerraformVersion: v.EngineVersion}
	if !v.Pending {
		attributes.Status, attributes.Processed = "finalized", true
		attributes.DownloadURL = a.url(r, base+"/state-versions/"+v.ID+"/download")
	} else if r.Method == http.MethodPost {
		attributes.UploadURL = a.signedURL(r, control.UploadState, "states", v.ID)
		attributes.JSONUploadURL = a.signedURL(r, control.UploadState, "json-states", v.ID)
	}
	return resource{
		Type: "state-versions", ID: v.ID, Attributes: attributes,
		Relationships: map[string]relationship{"workspace": related("workspaces", v.WorkspaceID), "run": related("runs", v.RunID)},
	}
}

func (a api) stateAnswer(w http.ResponseWriter, r *http.Request, status int) func(*state.Version, error) error {
	return func(v *state.Version, err error) error {
		if err != nil {
			return err
		}
		return writeOne(w, status, a.stateVersionResource(r, v))
	}
}

func (a api) currentState(w http.ResponseWriter, r *http.Request) error {
	return a.stateAnswer(w, r, http.StatusOK)(a.CurrentState(r.Context(), caller(r), workspaceRef(r)))
}

func (a api) getStateVersion(w http.ResponseWriter, r *http.Request) error {
	return a.stateAnswer(w, r, http.StatusOK)(a.StateVersion(r.Context(), caller(r), r.PathValue("id")))
}

func (a api) listStateVersions(w http.ResponseWriter, r *http.Request) error {
	query, p := r.URL.Query(), pagingOf(r)
	ref := control.Ref{Org: query.Get("filter[organization][name]"), Name: query.Get("filter[workspace][name]")}
	found, err := a.StateVersions(r.Context(), caller(r), ref, p.offset(), p.size)
	if err != nil {
		return err
	}
	return writePage(w, p, found.Items, found.Total, func(v *state.Version) resource { return a.stateVersionResource(r, v) })
}

func (a api) downloadState(w http.ResponseWriter, r *http.Request) error {
	raw, err := a.StateFile(r.Context(), caller(r), r.PathValue("id"))
	if err == nil {
		httpx.WriteBytes(w, "application/json", raw)
	}
	return err
}

func (a api) createStateVersion(w http.ResponseWriter, r *http.Request) error {
	// An inline state comes in base64, with its JSON form and its outputs beside it.
	const inlineFactor = 5
	body, err := httpx.ReadUpload(r.Body, inlineFactor*a.MaxUpload)
	if fault.CodeOf(err) == fault.TooLarge {
		return httpx.UploadTooLarge(a.MaxUpload)
	} else if err != nil {
		return err
	}
	req, err := parse[struct {
		Serial  *int64 `json:"serial"`
		Lineage string `json:"lineage"`
		MD5     string `json:"md5"`
		Force   bool   `json:"force"`
		State   []byte `json:"state"`
		// These two repeat the state, which is the only source that Furrow trusts. They are not kept,
		// since they come in clear even when the state is encrypted.
		JSONState        string `json:"json-state"`
		JSONStateOutputs string `json:"json-state-outputs"`
	}](body, "run")
	if err != nil {
		return err
	}
	given := req.attributes
	switch {
	case given.Serial == nil || given.MD5 == "":
		return fault.New(fault.Invalid, "a state version needs serial and md5")
	case int64(len(given.State)) > a.MaxUpload:
		return httpx.UploadTooLarge(a.MaxUpload)
	case given.State == nil && client(r).Binary != "":
		// Of a refused upload the CLI shows only the status code. These words make it send the state
		// in this request instead, whose refusal it prints.
		return fault.New(fault.Invalid, "param is missing or the value is empty: state")
	}
	announced := state.Version{Serial: *given.Serial, Lineage: given.Lineage, MD5: strings.ToLower(given.MD5), Force: given.Force}
	return a.stateAnswer(w, r, http.StatusCreated)(a.CreateStateVersion(r.Context(), caller(r), workspaceRef(r), announced, given.State, client(r).Binary != ""))
}

func (a api) uploadState(_ http.ResponseWriter, r *http.Request) error {
	return a.UploadState(r.Context(), grant(r), r.PathValue("id"), a.upload(r))
}

// uploadJSONState drops what it is sent, for the reason given in createStateVersion.
func (a api) uploadJSONState(_ http.ResponseWriter, r *http.Request) error {
	if err := a.CheckGrant(grant(r), control.UploadState, r.PathValue("id")); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, r.Body)
	return err
}

type outputAttributes struct {
	Name         string          `json:"name"`
	Sensitive    bool            `json:"sensitive"`
	Type         string          `json:"type"`
	DetailedType json.RawMessage `json:"detailed-type"`
	Value        json.RawMessage `json:"value"`
}

const outputIDPrefix = "wsout-"

// survivesFloat64 reports whether every number in a JSON value is the same after a trip through a float64.
func survivesFloat64(value json.RawMessage) bool {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
		if number, ok := token.(json.Number); ok {
			// The engines write a number in full, with no exponent.
			rounded, _ := number.Float64() // One out of range becomes an infinity, which differs.
			if strconv.FormatFloat(rounded, 'f', -1, 64) != number.String() {
				return false
			}
		}
	}
	return true
}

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
		Attributes: outputAttributes{Name: name, Sensitive: output.Sensitive, Type: kind, DetailedType: output.Type, Value: output.Value},
	}
}

// writeOutputs leaves out sensitive values, which the CLI then asks for one by one.
func (a api) writeOutputs(w http.ResponseWriter, r *http.Request, owner string) error {
	outputs, err := a.StateOutputs(r.Context(), caller(r), owner)
	if err != nil {
		return err
	}
	return writeAll(w, slices.Sorted(maps.Keys(outputs)), func(name string) resource {
		output := outputs[name]
		if client(r).Binary != "" && !survivesFloat64(output.Value) {
			// The CLI would round it. Given no type, it reads the outputs from the state itself.
			output.Type = nil
		}
		if output.Sensitive {
			output.Value = nil
		}
		return outputResource(owner, name, output)
	})
}

func (a api) currentOutputs(w http.ResponseWriter, r *http.Request) error {
	ws, err := a.Workspace(r.Context(), caller(r), workspaceRef(r))
	if err != nil {
		return err
	}
	return a.writeOutputs(w, r, control.StateOwner(ws.Workspace))
}

func (a api) versionOutputs(w http.ResponseWriter, r *http.Request) error {
	v, err := a.StateVersion(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return a.writeOutputs(w, r, v.ID)
}

func (a api) getOutput(w http.ResponseWriter, r *http.Request) error {
	// An ID that does not decode names no output.
	decoded, _ := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(r.PathValue("id"), outputIDPrefix))
	owner, name, _ := strings.Cut(strings.ToValidUTF8(string(decoded), ""), "/")
	outputs, err := a.StateOutputs(r.Context(), caller(r), owner)
	if output, ok := outputs[name]; ok {
		return writeOne(w, http.StatusOK, outputResource(owner, name, output))
	}
	return cmp.Or(err, fault.New(fault.NotFound, "output not found"))
}
