package gitea

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"furrow/internal/forge"
	"furrow/internal/forge/rest"
)

// Pushers adds the commits' authors and committers, since a commit may first have been pushed to another branch.
func (c *Client) Pushers(ctx context.Context, pull forge.PullRequest) ([]forge.User, error) {
	people, err := c.branchPushers(ctx, pull)
	if err != nil {
		return nil, err
	}
	commits, err := all(func(page sdk.ListOptions) ([]*sdk.Commit, *sdk.Response, error) {
		options := sdk.ListPullRequestCommitsOptions{ListOptions: page}
		return c.api(ctx).ListPullRequestCommits(c.owner, c.name, int64(pull.Number), options)
	})
	if err != nil {
		return nil, err
	}
	for _, commit := range commits {
		people = append(people, user(commit.Author), user(commit.Committer))
	}
	return forge.Distinct(append(people, pull.Author)), nil
}

// branchPushers reads the repository's activity, newest first, until that accounts for the head. The pull request's
// timeline will not do: it credits the author with all that came before it was opened, and a force-push erases it.
func (c *Client) branchPushers(ctx context.Context, pull forge.PullRequest) ([]forge.User, error) {
	owner, name, exists := strings.Cut(pull.HeadRepository, "/")
	if !exists {
		return nil, forge.HiddenBranch()
	}
	feed := pager(func(page sdk.ListOptions) ([]*sdk.Activity, *sdk.Response, error) {
		return c.api(ctx).ListRepoActivityFeeds(owner, name, sdk.ListRepoActivityFeedsOptions{ListOptions: page})
	})
	records := map[int64]*sdk.Activity{}
	for page, err := range rest.Pages(feed) {
		if pull.Fork && (errors.Is(err, forge.ErrNotFound) || errors.Is(err, forge.ErrRefused)) {
			return nil, forge.HiddenBranch()
		}
		if err != nil {
			return nil, err
		}
		for _, record := range page {
			if record.OpType == "commit_repo" && record.RefName == "refs/heads/"+pull.HeadBranch {
				records[record.ID] = record
			}
		}
		if _, err := forge.TracePushes(pushesIn(records), pull.Head); err == nil {
			break
		}
	}
	return forge.TracePushes(pushesIn(records), pull.Head)
}

// pushesIn reads one branch's records. Gitea writes one with no content just before the push that makes a branch.
func pushesIn(records map[int64]*sdk.Activity) []forge.Push {
	var pushes []forge.Push
	var maker int64
	for _, id := range slices.Sorted(maps.Keys(records)) {
		record := records[id]
		if record.Content == "" {
			maker = record.ActUserID
			continue
		}
		push, readable := readPush(record)
		if record.ActUserID == maker {
			push.Before = ""
		}
		if readable {
			pushes = append(pushes, push)
		}
		maker = 0
	}
	return pushes
}

func readPush(record *sdk.Activity) (forge.Push, bool) {
	var content struct {
		HeadCommit struct{ Sha1 string }
		// CompareURL ends in BEFORE...AFTER.
		CompareURL string
	}
	if json.Unmarshal([]byte(record.Content), &content) != nil {
		return forge.Push{}, false
	}
	before, _, compared := strings.Cut(path.Base(content.CompareURL), "...")
	push := forge.Push{Pusher: user(record.ActUser), Before: before, After: content.HeadCommit.Sha1}
	return push, compared && before != ""
}
