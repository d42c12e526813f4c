package hcpapi

import (
	"net/http"

	"furrow/internal/core/ptr"
	"furrow/internal/core/run"
	"furrow/internal/server/httpx"
	"furrow/internal/server/signed"
)

type configVersionAttributes struct {
	Status       string `json:"status"`
	Source       string `json:"source"`
	Speculative  bool   `json:"speculative"`
	Provisional  bool   `json:"provisional"`
	AutoQueue    bool   `json:"auto-queue-runs"`
	ErrorMessage string `json:"error-message,omitempty"`
	UploadURL    string `json:"upload-url,omitempty"`
}

func (a api) configVersionResource(r *http.Request, cv *run.ConfigVersion) resource {
	attributes := configVersionAttributes{
		Status:       "pending",
		Source:       sourceAPI,
		Speculative:  cv.Speculative,
		Provisional:  cv.Provisional,
		AutoQueue:    cv.AutoQueue,
		ErrorMessage: cv.Refusal,
	}
	if cv.ByCLI {
		attributes.Source = sourceRemote
	}
	switch {
	case !cv.ArchivedAt.IsZero():
		attributes.Status = "archived"
	case cv.Archive != "" || cv.Refusal != "":
		// The CLI would poll an errored version for minutes. Its request for the run gets the refusal.
		attributes.Status = "uploaded"
	case r.Method == http.MethodPost:
		attributes.UploadURL = a.signedURL(r, signed.UploadConfig, "configurations", cv.ID)
	}
	return resource{Type: "configuration-versions", ID: cv.ID, Attributes: attributes}
}

func (a api) writeConfigVersion(w http.ResponseWriter, r *http.Request, cv *run.ConfigVersion) error {
	status := http.StatusOK
	if r.Method == http.MethodPost {
		status = http.StatusCreated
	}
	return writeOne(w, status, a.configVersionResource(r, cv))
}

func (a api) createConfigVersion(w http.ResponseWriter, r *http.Request) error {
	req, err := decode[struct {
		Speculative bool  `json:"speculative"`
		Provisional bool  `json:"provisional"`
		AutoQueue   *bool `json:"auto-queue-runs"`
	}](r)
	if err != nil {
		return err
	}
	given := req.attributes
	cv, err := a.Runs.CreateConfigVersion(r.Context(), caller(r), workspaceRef(r), run.ConfigVersion{
		Speculative: given.Speculative,
		Provisional: given.Provisional,
		AutoQueue:   ptr.Deref(given.AutoQueue, true),
		ByCLI:       client(r).Binary != "",
	})
	if err != nil {
		return err
	}
	return a.writeConfigVersion(w, r, cv)
}

func (a api) getConfigVersion(w http.ResponseWriter, r *http.Request) error {
	cv, err := a.Runs.ConfigVersion(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return a.writeConfigVersion(w, r, cv)
}

func (a api) uploadConfig(_ http.ResponseWriter, r *http.Request) error {
	c, err := a.signedCaller(r, signed.UploadConfig)
	if err != nil {
		return err
	}
	body := httpx.LimitUpload(r.Body, a.MaxUpload)
	return a.Runs.UploadConfig(r.Context(), c, r.PathValue("id"), body)
}

func (a api) listConfigVersions(w http.ResponseWriter, r *http.Request) error {
	p := pagingOf(r)
	found, err := a.Runs.ConfigVersions(r.Context(), caller(r), workspaceRef(r), p.offset(), p.size)
	if err != nil {
		return err
	}
	return writePage(w, p, found.Items, found.Total, func(cv *run.ConfigVersion) resource {
		return a.configVersionResource(r, cv)
	})
}

func (a api) downloadConfig(w http.ResponseWriter, r *http.Request) error {
	content, err := a.Runs.DownloadConfig(r.Context(), caller(r), r.PathValue("id"))
	if err == nil {
		httpx.WriteStream(w, "application/gzip", content)
	}
	return err
}

func (a api) archiveConfig(w http.ResponseWriter, r *http.Request) error {
	err := a.Runs.ArchiveConfig(r.Context(), caller(r), r.PathValue("id"))
	if err == nil {
		w.WriteHeader(http.StatusAccepted)
	}
	return err
}
