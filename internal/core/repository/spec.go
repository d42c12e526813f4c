// Package repository holds the rules of a Repository: one connection to a git host, which has the credentials for
// sources and modules, and may follow a directory of documents.
package repository

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"furrow/internal/core/access"
	"furrow/internal/core/applyset"
	"furrow/internal/core/fault"
	"furrow/internal/core/ident"
	"furrow/internal/core/source"
	"furrow/internal/core/workspace"
)

// Forge is the kind of service that hosts a repository. The zero Forge is plain git.
type Forge string

// The forges.
const (
	GitHub Forge = "github"
	GitLab Forge = "gitlab"
	Gitea  Forge = "gitea"
)

// Spec is what a user declares about a repository.
type Spec struct {
	URL    string `json:"url" doc:"The address that git clone takes, without credentials."`
	Branch string `json:"branch,omitempty" doc:"The branch to follow. Default: the repository's default branch"`
	Forge  Forge  `json:"forge,omitempty" enum:"github,gitlab,gitea" doc:"Known for the public hosts. Without one, plain git."`
	Secret string `json:"secret,omitempty" doc:"A Secret with token, or as sourceSecret takes, or with a GitHub App's appID, installationID and privateKey."`

	WebhookSecret *workspace.SecretKey `json:"webhookSecret,omitempty" doc:"The secret with which the host signs this Repository's webhook."`

	Documents        string `json:"documents,omitempty" doc:"A directory whose documents are applied, with pruning, at each commit."`
	Team             string `json:"team,omitempty" doc:"The team with whose rights they are applied. Default: only Workspaces and Stacks in the project"`
	UnattendedPrunes bool   `json:"unattendedPrunes,omitempty" doc:"Leave a pruned workspace's destroy to its own approval. Default: a person must approve it"`
	Pool             string `json:"pool,omitempty" doc:"The pool whose workers fetch the branch. Default: default"`

	Project  string   `json:"project,omitempty" doc:"The project whose workspaces use the credentials, and where new followed workspaces go. Default: the default project"`
	Projects []string `json:"projects,omitempty" doc:"More projects whose workspaces use the credentials."`
}

// Validate returns everything wrong with the spec.
func (s Spec) Validate() (problems fault.Problems) {
	s.validateAddress(&problems)
	problems.Check(fault.OneOf(s.Forge, GitHub, GitLab, Gitea), "forge")
	for _, named := range []struct {
		field, name string
		check       func(string) error
	}{
		{"secret", s.Secret, ident.CheckName},
		{"pool", s.Pool, ident.CheckName},
		{"team", s.Team, access.CheckGroupName},
		{"project", s.Project, access.CheckGroupName},
	} {
		if named.name != "" {
			problems.Check(named.check(named.name), named.field)
		}
	}
	for i, name := range s.Projects {
		problems.Check(access.CheckGroupName(name), "projects", strconv.Itoa(i))
	}
	if s.WebhookSecret != nil {
		problems.Check(s.WebhookSecret.Validate(), "webhookSecret")
	}
	if workspace.CheckSubdir(s.Documents) != nil || strings.Contains(s.Documents, `\`) {
		problems.Add("give a directory from the top of the repository, with / between its parts, as in furrow/", "documents")
	}
	const onlyFollowing = "this is only for followed documents; add documents, or remove it"
	if !s.Follows() && s.Team != "" {
		problems.Add(onlyFollowing, "team")
	}
	if !s.Follows() && s.Pool != "" {
		problems.Add(onlyFollowing, "pool")
	}
	if !s.Follows() && s.UnattendedPrunes {
		problems.Add(onlyFollowing, "unattendedPrunes")
	}
	return problems
}

func (s Spec) validateAddress(problems *fault.Problems) {
	address, err := s.parse()
	switch {
	case s.URL == "":
		problems.Add("url is required; give the address that git clone takes", "url")
	case err != nil:
		problems.Add(strings.NewReplacer("sourceSecret", "secret", "source ", "url ").Replace(fault.Message(err)), "url")
	case address.Subdir != "" || address.Ref != "":
		problems.Add("give the whole repository, with no //directory or ?ref=; branch and documents name those", "url")
	case s.Secret != "" && address.Unencrypted():
		problems.Add("credentials are never sent unencrypted over a network; use https:// or ssh", "url")
	}
	if s.Branch == "" {
		return
	}
	_, steps := source.CutAncestry(s.Branch)
	probe := source.Address{Kind: source.Git, URL: "https://host/repository", Ref: s.Branch}
	if _, err := source.Parse(probe.String()); err != nil || steps != "" || probe.Pinned() {
		problems.Add("this is not the name of a branch", "branch")
	}
}

func (s Spec) parse() (source.Address, error) {
	return source.Parse("git::" + strings.TrimPrefix(s.URL, "git::"))
}

// Address returns the branch as a source. The spec must be valid.
func (s Spec) Address() source.Address {
	address, _ := s.parse()
	address.Ref = s.Branch
	return address
}

// Follows reports whether the Repository applies documents.
func (s Spec) Follows() bool { return s.Documents != "" }

// HasPullRequests reports whether Furrow previews its pull requests, which takes a forge and a token to answer with.
func (s Spec) HasPullRequests() bool { return s.KnownForge() != "" && s.Secret != "" }

// Directory returns the clean path of the documents, which is "." for the top of the repository.
func (s Spec) Directory() string { return path.Clean(s.Documents) }

// ApplySet returns the set that `furrow apply` gives the directory of documents in a checkout.
func (s Spec) ApplySet() string {
	address := s.Address().URL
	// A repository on a worker's disk has no host.
	name := cmp.Or(applyset.RepositoryName(address), "file:"+source.Repository(address))
	return path.Join(name+".git", s.Directory())
}

// KnownForge returns the forge that the spec names, or that of a public host.
func (s Spec) KnownForge() Forge {
	host, _, _ := strings.Cut(source.Repository(s.Address().URL), "/")
	public := map[string]Forge{"github.com": GitHub, "gitlab.com": GitLab, "gitea.com": Gitea, "codeberg.org": Gitea}
	return cmp.Or(s.Forge, public[host])
}

// Holds reports whether a source is in this repository, however its URL is spelt.
func (s Spec) Holds(address source.Address) bool {
	own := s.Address().URL
	if address.Kind != source.Git || own == "" || source.Repository(address.URL) != source.Repository(own) {
		return false
	}
	// One host may serve two forges, on different ports.
	ownProtocol, ownPort := endpoint(own)
	protocol, port := endpoint(address.URL)
	return protocol != ownProtocol || port == ownPort
}

// endpoint returns the protocol of a git URL, with http counted as https, and its port unless that is the usual one.
func endpoint(rawURL string) (protocol, port string) {
	u, err := url.Parse(rawURL)
	if err != nil || u.Host == "" {
		return "ssh", ""
	}
	if !slices.Contains([]string{"22", "80", "443"}, u.Port()) {
		port = u.Port()
	}
	return strings.TrimSuffix(u.Scheme, "s"), port
}

// SecretKeys returns the keys of Secrets that the spec names. The key is empty for the Secret that is used whole.
func (s Spec) SecretKeys() (keys []workspace.SecretKey) {
	if s.Secret != "" {
		keys = append(keys, workspace.SecretKey{Secret: s.Secret})
	}
	if s.WebhookSecret != nil {
		keys = append(keys, *s.WebhookSecret)
	}
	return keys
}
