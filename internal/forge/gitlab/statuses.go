package gitlab

import (
	"context"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"furrow/internal/forge"
)

// A pipeline is where a status goes: on GitLab it is a job. The ID is nil if GitLab is to find or make one for the ref.
type pipeline struct {
	ref string
	id  *int64
}

// pipelineOf prefers the pipeline that decides whether the merge request can be merged. A new one would take its place,
// and hide its failures.
func (c *Client) pipelineOf(ctx context.Context, pull forge.PullRequest) (pipeline, error) {
	request, err := c.mergeRequest(ctx, pull.Number)
	if err != nil {
		return pipeline{}, err
	}
	head := request.HeadPipeline
	switch {
	case head != nil && head.SHA == pull.Head && head.ProjectID == request.TargetProjectID:
		return pipeline{ref: head.Ref, id: &head.ID}, nil
	// A fork's branch may have the name of one of the project's own, such as main.
	case pull.Fork:
		return pipeline{ref: pull.HeadRef}, nil
	}
	return pipeline{ref: pull.HeadBranch}, nil
}

// newestJob returns the newest status of that name in the pipeline, or nil.
func (c *Client) newestJob(ctx context.Context, commit, name string, in pipeline) (*gl.CommitStatus, error) {
	jobs, err := all(func(page gl.ListOptions) ([]*gl.CommitStatus, *gl.Response, error) {
		options := &gl.GetCommitStatusesOptions{ListOptions: page, Name: &name, Ref: &in.ref, PipelineID: in.id}
		return c.api.Commits.GetCommitStatuses(c.project, commit, options, gl.WithContext(ctx))
	})
	var newest *gl.CommitStatus
	for _, job := range jobs {
		if newest == nil || job.ID > newest.ID {
			newest = job
		}
	}
	return newest, err
}

// Status implements forge.Forge.
func (c *Client) Status(ctx context.Context, pull forge.PullRequest, name string) (forge.Status, error) {
	in, err := c.pipelineOf(ctx, pull)
	if err != nil {
		return forge.Status{}, err
	}
	job, err := c.newestJob(ctx, pull.Head, name, in)
	if job == nil {
		return forge.Status{}, err
	}
	status := forge.Status{
		Name:        name,
		State:       forge.StateNamed(job.Status),
		Description: job.Description,
		URL:         job.TargetURL,
		At:          timeOf(job.CreatedAt),
	}
	// A pending job is finished in place, so it keeps the time at which it began.
	if job.FinishedAt != nil {
		status.At = *job.FinishedAt
	}
	return status, nil
}

// SetStatus can change the description of a pending status only once. GitLab refuses to give a job the state that it
// has, so the change is made by going from pending to running.
func (c *Client) SetStatus(ctx context.Context, pull forge.PullRequest, status forge.Status) error {
	in, err := c.pipelineOf(ctx, pull)
	if err != nil {
		return err
	}
	state := gl.Failed
	switch status.State {
	case forge.Success:
		state = gl.Success
	case forge.Pending:
		state = gl.Pending
		job, err := c.newestJob(ctx, pull.Head, status.Name, in)
		if err != nil || job != nil && job.Status == string(gl.Running) {
			return err
		}
		if job != nil && job.Status == string(gl.Pending) {
			state = gl.Running
		}
	}
	status = status.Fitted()
	options := &gl.SetCommitStatusOptions{
		State: state, Name: &status.Name, Description: &status.Description, Ref: &in.ref, PipelineID: in.id,
	}
	if status.URL != "" {
		options.TargetURL = &status.URL
	}
	_, err = one(c.api.Commits.SetCommitStatus(c.project, pull.Head, options, gl.WithContext(ctx)))
	return err
}
