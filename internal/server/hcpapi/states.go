package hcpapi

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/fault"
	"furrow/internal/core/state"
	"furrow/internal/server/authz"
	"furrow/internal/server/httpx"
	"furrow/internal/server/signed"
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
	attributes := stateVersionAttributes{
		Status:           "pending",
		Serial:           v.ShownSerial(),
		Size:             v.Size,
		CreatedAt:        timestamp(v.CreatedAt),
		TerraformVersion: v.EngineVersion,
	}
	if !v.Pending {
		attributes.Status = "finalized"
		attributes.Processed = true
		// A run's engine may reach the server at another address than everyone else, so it is given only the path.
		attributes.DownloadURL = base + "/state-versions/" + v.ID + "/download"
		if caller(r).Kind != access.KindRun {
			attributes.DownloadURL = a.url(r, attributes.DownloadURL)
		}
	} else if r.Method == http.MethodPost {
		attributes.UploadURL = a.signedURL(r, signed.UploadState, "states", v.ID)
		attributes.JSONUploadURL = a.signedURL(r, signed.UploadState, "json-states", v.ID)
	}
	return resource{
		Type: "state-versions", ID: v.ID, Attributes: attributes,
		Relationships: map[string]relationship{
			"workspace": related("workspaces", v.WorkspaceID),
			"run":       related("runs", v.RunID),
		},
	}
}

// snapshotInterval is how often, in seconds, a local apply saves its state. The CLIs allow no less.
const snapshotInterval = "20"

func (a api) stateAnswer(w http.ResponseWriter, r *http.Request, status int) func(*state.Version, error) error {
	return func(v *state.Version, err error) error {
		// Any answer without this header turns the snapshots off, even one that says there is no state yet.
		w.Header().Set("X-Terraform-Snapshot-Interval", snapshotInterval)
		if err != nil {
			return err
		}
		data := a.stateVersionResource(r, v)
		var outputs []resource
		if asksFor(r, "outputs") {
			outputs, err = a.outputResources(r, v.ID)
			if err != nil {
				return err
			}
			data.Relationships["outputs"] = relatedAll("state-version-outputs", idsOf(outputs)...)
		}
		return writeOne(w, status, data, outputs...)
	}
}

func (a api) currentState(w http.ResponseWriter, r *http.Request) error {
	current := a.States.CurrentState
	switch {
	case client(r).Binary == "":
	case r.Header.Get("X-Terraform-Integration") == "cloud":
		current = a.States.CurrentStateForCloudBlock
	default:
		current = a.States.CurrentStateForCLI
	}
	v, err := current(r.Context(), caller(r), workspaceRef(r))
	return a.stateAnswer(w, r, http.StatusOK)(v, restoreRefusal(err))
}

func (a api) getStateVersion(w http.ResponseWriter, r *http.Request) error {
	return a.stateAnswer(w, r, http.StatusOK)(a.States.StateVersion(r.Context(), caller(r), r.PathValue("id")))
}

func (a api) listStateVersions(w http.ResponseWriter, r *http.Request) error {
	query, p := r.URL.Query(), pagingOf(r)
	ref := authz.Ref{Org: query.Get("filter[organization][name]"), Name: query.Get("filter[workspace][name]")}
	found, err := a.States.StateVersions(r.Context(), caller(r), ref, p.offset(), p.size)
	if err != nil {
		return err
	}
	return writePage(w, p, found.Items, found.Total, func(v *state.Version) resource {
		return a.stateVersionResource(r, v)
	})
}

func (a api) downloadState(w http.ResponseWriter, r *http.Request) error {
	raw, err := a.States.StateFile(r.Context(), caller(r), r.PathValue("id"))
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
		w.Header().Set("X-Terraform-Snapshot-Interval", snapshotInterval)
		// Of a refused upload the CLI shows only the status code. These words make it send the state
		// in this request instead, whose refusal it prints.
		return fault.New(fault.Invalid, "param is missing or the value is empty: state")
	}
	announced := state.Version{
		Serial:  *given.Serial,
		Lineage: given.Lineage,
		MD5:     strings.ToLower(given.MD5),
		Force:   given.Force,
	}
	byCLI := client(r).Binary != ""
	v, err := a.States.CreateStateVersion(r.Context(), caller(r), workspaceRef(r), announced, given.State, byCLI)
	return a.stateAnswer(w, r, http.StatusCreated)(v, restoreRefusal(err))
}

func (a api) uploadState(_ http.ResponseWriter, r *http.Request) error {
	c, err := a.signedCaller(r, signed.UploadState)
	if err != nil {
		return err
	}
	return a.States.UploadState(r.Context(), c, r.PathValue("id"), a.upload(r))
}

// uploadJSONState drops what it is sent, for the reason given in createStateVersion.
func (a api) uploadJSONState(_ http.ResponseWriter, r *http.Request) error {
	c, err := a.signedCaller(r, signed.UploadState)
	if err != nil {
		return err
	}
	err = a.States.CheckStateUpload(r.Context(), c, r.PathValue("id"))
	if err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		return fmt.Errorf("read the JSON state: %w", err)
	}
	return nil
}
