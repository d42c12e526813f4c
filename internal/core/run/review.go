package run

import (
	"fmt"
	"slices"

	"furrow/internal/core/mask"
)

// Review is how a run's plan compares with the preview of a pull request that the run applies.
type Review struct {
	PullRequestID string `json:"pullRequestID"`
	Repository    string `json:"repository" doc:"The name of the Repository."`
	Number        int    `json:"number" doc:"The number of the pull request."`
	PreviewID     string `json:"previewID,omitempty"`
	Matches       bool   `json:"matches"`
	// Differences are whole sentences. They name files, fields, addresses and attributes, and never a value.
	Differences []string `json:"differences,omitempty" doc:"How the plan differs from the preview."`

	// The forge is asked only about a matching plan that waits under approval: reviewed.
	ApprovedBy string `json:"approvedBy,omitempty" doc:"The reviewer, at the forge, whose approval counts."`
	Unapproved string `json:"unapproved,omitempty" doc:"Why no approval at the forge counts."`
	Asking     bool   `json:"asking,omitempty" doc:"The forge has not answered about approvals, and is asked again."`
}

// Approves reports whether the plan is the one that a reviewer has approved.
func (v Review) Approves() bool { return v.Matches && v.ApprovedBy != "" }

// PullRequest names the pull request in a sentence.
func (v Review) PullRequest() string {
	return fmt.Sprintf("pull request #%d of %s", v.Number, v.Repository)
}

// Summary says in a sentence or two whether the plan matches, and what the forge has said. It lists no difference.
func (v Review) Summary() string {
	switch {
	case !v.Matches:
		return "The plan does not match the preview of " + v.PullRequest() + "."
	case v.ApprovedBy != "":
		return "The plan matches the preview of " + v.PullRequest() + ", which " + v.ApprovedBy + " approved."
	case v.Unapproved != "":
		return "The plan matches the preview of " + v.PullRequest() + ". " + v.Unapproved
	}
	return "The plan matches the preview of " + v.PullRequest() + "."
}

// ReviewOf returns how the plan compares with a pull request's preview, or nil if they have not been compared.
func (r *Run) ReviewOf(pullRequestID string) *Review {
	i := slices.IndexFunc(r.Reviews, func(v Review) bool { return v.PullRequestID == pullRequestID })
	if i < 0 {
		return nil
	}
	return &r.Reviews[i]
}

// ApprovingReview returns a review that approves the plan, or nil.
func (r *Run) ApprovingReview() *Review {
	i := slices.IndexFunc(r.Reviews, Review.Approves)
	if i < 0 {
		return nil
	}
	return &r.Reviews[i]
}

// RecordReview adds a review, in place of any other of the same pull request.
func (r *Run) RecordReview(v Review) {
	r.changed()
	if earlier := r.ReviewOf(v.PullRequestID); earlier != nil {
		*earlier = v
		return
	}
	r.Reviews = append(r.Reviews, v)
}

// maskReviews hides more secrets in the differences, whose addresses may hold one.
func (r *Run) maskReviews(m *mask.Masker) {
	for _, v := range r.Reviews {
		for i, difference := range v.Differences {
			if m.In(difference) {
				r.changed()
				v.Differences[i] = m.Text(difference)
			}
		}
	}
}
