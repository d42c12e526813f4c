package forge

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
)

// ParseEvent finds the pull request that a webhook is about, and reports false if it is about none. Nothing else of the
// payload is read, since events come late, twice or never. The caller checks the signature.
func ParseEvent(header http.Header, payload []byte) (Event, bool) {
	var body struct {
		PullRequest struct {
			Number int `json:"number"`
		} `json:"pull_request"`
		Issue struct {
			Number int `json:"number"`
			// PullRequest is nil for an ordinary issue.
			PullRequest *struct{} `json:"pull_request"`
		} `json:"issue"`
		ObjectAttributes struct {
			IID int `json:"iid"`
		} `json:"object_attributes"`
		MergeRequest struct {
			IID int `json:"iid"`
		} `json:"merge_request"`
	}
	if json.Unmarshal(payload, &body) != nil {
		return Event{}, false
	}
	var event Event
	// Forgejo sends Gitea's header too.
	name := cmp.Or(header.Get("X-Gitea-Event"), header.Get("X-GitHub-Event"), header.Get("X-Gitlab-Event"))
	switch {
	case strings.HasPrefix(name, "pull_request"):
		event.Number = body.PullRequest.Number
	case name == "issue_comment" && body.Issue.PullRequest != nil:
		event.Number = body.Issue.Number
	case name == "Merge Request Hook":
		event.Number = body.ObjectAttributes.IID
	case name == "Note Hook":
		event.Number = body.MergeRequest.IID
	}
	if event.Number <= 0 {
		return Event{}, false
	}
	return event, true
}
