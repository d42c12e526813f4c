package notifier

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/run"
)

// TaskRequest is the body of a run task's request, as HCP Terraform sends it.
type TaskRequest struct {
	PayloadVersion int           `json:"payload_version"`
	Stage          run.StageName `json:"stage"`
	AccessToken    string        `json:"access_token"`
	Capabilities   struct {
		Outcomes bool `json:"outcomes"`
	} `json:"capabilities"`
	ConfigurationURL string          `json:"configuration_version_download_url"`
	ConfigurationID  *string         `json:"configuration_version_id"`
	Speculative      bool            `json:"is_speculative"`
	Organization     string          `json:"organization_name"`
	PlanURL          string          `json:"plan_json_api_url,omitempty"`
	RunURL           string          `json:"run_app_url"`
	RunCreatedAt     time.Time       `json:"run_created_at"`
	RunCreatedBy     string          `json:"run_created_by"`
	RunID            string          `json:"run_id"`
	RunMessage       string          `json:"run_message"`
	CallbackURL      string          `json:"task_result_callback_url"`
	Enforcement      run.Enforcement `json:"task_result_enforcement_level"`
	ResultID         string          `json:"task_result_id"`
	// No workspace has a VCS connection in HCP Terraform's sense, so these are null.
	VCSBranch         *string `json:"vcs_branch"`
	VCSCommitURL      *string `json:"vcs_commit_url"`
	VCSPullRequestURL *string `json:"vcs_pull_request_url"`
	VCSRepoURL        *string `json:"vcs_repo_url"`
	WorkspaceURL      string  `json:"workspace_app_url"`
	WorkspaceID       string  `json:"workspace_id"`
	Workspace         string  `json:"workspace_name"`
	WorkingDirectory  string  `json:"workspace_working_directory"`
}

// CallTask makes one attempt to send a run task its request, under the same rules as Send.
func (s *Sender) CallTask(ctx context.Context, target, hmacKey string, request TaskRequest) error {
	if err := s.Check(target); err != nil {
		return err
	}
	request.PayloadVersion = 1
	request.Capabilities.Outcomes = true
	body, err := json.Marshal(request)
	if err != nil {
		return fmt.Errorf("encode the request: %w", err)
	}
	// Without a key, HCP Terraform sends the header empty.
	var signature string
	if hmacKey != "" {
		mac := hmac.New(sha512.New, []byte(hmacKey))
		mac.Write(body)
		signature = hex.EncodeToString(mac.Sum(nil))
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	req, err := newPost(ctx, target, body, http.Header{
		"Content-Type":         {"application/json"},
		"User-Agent":           {"furrow"},
		"X-TFC-Task-Signature": {signature},
	})
	if err != nil {
		return err
	}
	return s.post(req)
}

func newPost(ctx context.Context, target string, body []byte, header http.Header) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		// The error would quote the URL.
		return nil, fault.New(fault.Invalid, "the URL is malformed")
	}
	req.Header = header
	if user := req.URL.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	return req, nil
}
