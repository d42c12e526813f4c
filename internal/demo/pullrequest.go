//go:build unix

package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"strings"
	"time"

	"code.gitea.io/sdk/gitea"

	"furrow/examples"
	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/localgitea"
	"furrow/internal/sleep"
)

const (
	pullRequestExample = "pull-request"
	demoRepository     = "infra"
	// The pull request changes one range to the other, in networkFile.
	networkFile        = "network/main.tf"
	oldRange, newRange = "10.0.1.0/24", "10.0.8.0/22"
)

// repositoryDocuments takes Furrow's token at Gitea, the webhook's secret, and the repository's URL.
const repositoryDocuments = `apiVersion: furrow/v1
kind: Secret
metadata: {name: gitea}
spec:
  data: {token: %q, webhook: %q}
---
apiVersion: furrow/v1
kind: Repository
metadata: {name: ` + demoRepository + `}
spec:
  url: %q
  forge: gitea
  secret: gitea
  webhookSecret: {secret: gitea, key: webhook}
  documents: furrow/
`

// demoForge is the demo's Gitea, with the example in a repository.
type demoForge struct {
	site localgitea.Site
	// owner is the account that the user may sign in with.
	owner         localgitea.Account
	webhookSecret string
}

// preparePullRequest starts Gitea, and commits the example there. The example's file is a Repository that follows it.
func (d *demo) preparePullRequest(ctx context.Context) (demoExample, error) {
	site, err := d.startGitea(ctx)
	if err != nil {
		return demoExample{}, err
	}
	forge := &demoForge{site: site, webhookSecret: rand.Text()}
	forge.owner, err = site.AddAdmin(ctx, "demo")
	if err != nil {
		return demoExample{}, err
	}
	repository, _, err := forge.owner.CreateRepo(gitea.CreateRepoOption{
		Name: demoRepository, DefaultBranch: "main", AutoInit: true, Readme: "Default",
	})
	if err != nil {
		return demoExample{}, fmt.Errorf("create the repository: %w", err)
	}
	if err := forge.commitExample(); err != nil {
		return demoExample{}, err
	}
	furrow, err := site.AddCollaborator(ctx, forge.owner, demoRepository, "furrow")
	if err != nil {
		return demoExample{}, err
	}
	d.stacks = []string{"shop"}
	example := demoExample{file: d.path("repository.yaml")}
	example.afterApply = func(ctx context.Context) error { return d.showPullRequest(ctx, forge) }
	example.tips = []demoTip{
		{"See how the workspaces depend on each other", []string{"furrow graph"}},
		{
			"Merge the pull request in Gitea, and watch network and app apply. " +
				"Reading a state starts no run, so then bring database up to date",
			[]string{"furrow run database --wait"},
		},
	}
	documents := fmt.Appendf(nil, repositoryDocuments, furrow.Token, forge.webhookSecret, repository.CloneURL)
	return example, os.WriteFile(example.file, documents, 0o600)
}

func (d *demo) startGitea(ctx context.Context) (site localgitea.Site, err error) {
	site = localgitea.Site{Dir: d.path("gitea"), Password: strings.ToLower(rand.Text()[:12])}
	site.Program, err = exec.LookPath("gitea")
	if err != nil {
		return site, fault.New(fault.Invalid, "gitea is not on PATH; install it, or run `make demo-pr` in Furrow's source")
	}
	site.Address, err = freeAddress("127.0.0.1:0")
	if err != nil {
		return site, err
	}
	if err := os.Mkdir(site.Dir, 0o700); err != nil {
		return site, err
	}
	server, err := site.Server()
	if err != nil {
		return site, err
	}
	d.say("Starting Gitea at %s.", site.URL())
	d.service, err = d.supervise("gitea", server)
	if err != nil {
		return site, err
	}
	return site, d.service.awaitReady(ctx, func() bool { return listens(site.Address) })
}

func (f *demoForge) commitExample() error {
	commit := gitea.ChangeFilesOptions{Message: "Add the shop", Branch: "main"}
	err := fs.WalkDir(examples.Files, pullRequestExample, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := examples.Files.ReadFile(name)
		if err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
		commit.Files = append(commit.Files, &gitea.ChangeFileOperation{
			Operation: "create", Path: strings.TrimPrefix(name, pullRequestExample+"/"),
			Content: base64.StdEncoding.EncodeToString(content),
		})
		return nil
	})
	if err != nil {
		return fmt.Errorf("read the example: %w", err)
	}
	if _, _, err := f.owner.ChangeFiles(f.owner.Name, demoRepository, commit); err != nil {
		return fmt.Errorf("commit the example: %w", err)
	}
	return nil
}

// open opens the pull request that widens the network.
func (f *demoForge) open() (*gitea.PullRequest, error) {
	const title, branch = "Widen the subnet", "wider-subnet"
	before, err := examples.Files.ReadFile(path.Join(pullRequestExample, networkFile))
	if err != nil {
		return nil, fmt.Errorf("read the example: %w", err)
	}
	after := bytes.Replace(before, []byte(oldRange), []byte(newRange), 1)
	_, _, err = f.owner.ChangeFiles(f.owner.Name, demoRepository, gitea.ChangeFilesOptions{
		Message: title, Branch: "main", NewBranch: branch,
		Files: []*gitea.ChangeFileOperation{
			{Operation: "upload", Path: networkFile, Content: base64.StdEncoding.EncodeToString(after)},
		},
	})
	if err != nil {
		return nil, fmt.Errorf("commit the change: %w", err)
	}
	pull, _, err := f.owner.CreatePullRequest(f.owner.Name, demoRepository, gitea.CreatePullRequestOption{
		Head: branch, Base: "main", Title: title, Body: "This changes only " + networkFile + ".",
	})
	if err != nil {
		return nil, fmt.Errorf("open the pull request: %w", err)
	}
	return pull, nil
}

// showPullRequest opens the pull request, waits for Furrow's answer, and says where to look.
func (d *demo) showPullRequest(ctx context.Context, f *demoForge) error {
	hook := d.client.URL + "/hooks/repositories/default/" + demoRepository
	if err := f.owner.AddWebhook(demoRepository, hook, f.webhookSecret); err != nil {
		return err
	}
	pull, err := f.open()
	if err != nil {
		return err
	}
	d.say("\nOpened a pull request that changes the subnet from %s to %s. Waiting for its preview.", oldRange, newRange)
	status, err := f.awaitStatus(ctx, pull.Head.Sha)
	if err != nil {
		return err
	}
	if status.State != gitea.StatusSuccess {
		return fault.New(fault.Conflict, "the pull request's preview failed: %s", status.Description)
	}
	d.say("%s\n", status.Description)
	d.say("Furrow's comment shows what that does to network, and to app and database, which use it:\n  %s", pull.HTMLURL)
	d.say("The preview's own page, once you have opened the sign-in link above:\n  %s", status.TargetURL)
	d.say("To merge, sign in to Gitea as %s, with the password %s", f.owner.Name, f.site.Password)
	return nil
}

// awaitStatus returns the status that Furrow gives the commit once its preview has ended.
func (f *demoForge) awaitStatus(ctx context.Context, commit string) (*gitea.Status, error) {
	for deadline := time.Now().Add(demoChildLimit); time.Now().Before(deadline); {
		combined, _, err := f.owner.GetCombinedStatus(f.owner.Name, demoRepository, commit)
		if err != nil {
			return nil, fmt.Errorf("read the commit's status: %w", err)
		}
		if len(combined.Statuses) > 0 && combined.Statuses[0].State != gitea.StatusPending {
			return combined.Statuses[0], nil
		}
		if !sleep.For(ctx, 250*time.Millisecond) {
			return nil, ctx.Err()
		}
	}
	return nil, fault.New(fault.Conflict, "the pull request had no result after %s", console.ShortDuration(demoChildLimit))
}
