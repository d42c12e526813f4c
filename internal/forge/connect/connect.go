// Package connect makes the forge.Forge of a Repository.
package connect

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/fault"
	"furrow/internal/core/repository"
	"furrow/internal/forge"
	"furrow/internal/forge/gitea"
	"furrow/internal/forge/github"
	"furrow/internal/forge/gitlab"
)

// New returns the client for a valid spec and the content of its Secret. It sends nothing. Keep the client while both
// stay the same: it remembers its own account, an App's token and the host's rate limit.
func New(spec repository.Spec, secret map[string]string, now func() time.Time) (forge.Forge, error) {
	kind := spec.KnownForge()
	if kind == "" {
		return nil, fault.New(fault.Invalid, "pull requests need to know the kind of host; set the Repository's forge")
	}
	site, path, err := locate(spec)
	if err != nil {
		return nil, err
	}
	owner, name := path[len(path)-2], path[len(path)-1]
	apiToken := strings.TrimSpace(secret["apiToken"])
	if settings, isApp := repository.AppIn(secret); isApp && apiToken == "" {
		if err := spec.CheckSecret(secret); err != nil {
			return nil, err
		}
		app, err := github.NewApp(site, settings, now)
		if err != nil {
			return nil, err
		}
		return asForge(app.Client(owner, name))
	}
	token := cmp.Or(apiToken, strings.TrimSpace(secret["token"]), strings.TrimRight(secret["password"], "\r\n"))
	if token == "" || strings.ContainsAny(token, "\r\n\x00") {
		return nil, fault.New(fault.Invalid,
			"pull requests need a token of one line; give the Repository a secret with the key apiToken or token")
	}
	switch kind {
	case repository.GitHub:
		return asForge(github.New(site, owner, name, token, now))
	case repository.GitLab:
		return asForge(gitlab.New(site, strings.Join(path, "/"), token, now))
	}
	// Gitea may be served beneath a path, and its API takes a password too.
	username := strings.TrimSpace(secret["username"])
	authorization := "Basic " + base64.StdEncoding.EncodeToString([]byte(username+":"+token))
	if apiToken != "" || secret["password"] == "" {
		authorization = "token " + token
	}
	return gitea.New(site.JoinPath(path[:len(path)-2]...), owner, name, authorization, now), nil
}

// asForge keeps a nil client from becoming a Forge that is not nil.
func asForge[C forge.Forge](client C, err error) (forge.Forge, error) {
	if err != nil {
		return nil, err
	}
	return client, nil
}

// App returns the GitHub App of a Repository.
func App(spec repository.Spec, settings repository.App, now func() time.Time) (*github.App, error) {
	site, _, err := locate(spec)
	if err != nil {
		return nil, err
	}
	return github.NewApp(site, settings, now)
}

var pathPart = regexp.MustCompile(`^[\w.~+-]+$`)

// locate returns the scheme and host of a repository's web pages, and the two or more parts of its path.
func locate(spec repository.Spec) (site *url.URL, path []string, err error) {
	address := spec.Address()
	clone := address.URL
	if host, rest, isSCP := strings.Cut(clone, ":"); isSCP && !strings.Contains(clone, "://") {
		clone = "ssh://" + host + "/" + rest
	}
	u, err := url.Parse(clone)
	if err != nil || u.Hostname() == "" || address.Unencrypted() {
		return nil, nil, fault.New(fault.Invalid, "pull requests need a Repository whose url is an https or ssh address")
	}
	site = &url.URL{Scheme: u.Scheme, Host: u.Host}
	if u.Scheme != "http" && u.Scheme != "https" {
		// The port of ssh says nothing about that of the API.
		site = &url.URL{Scheme: "https", Host: strings.TrimSuffix(u.Host, ":"+u.Port())}
	}
	if site.Scheme == "https" {
		site.Host = strings.TrimSuffix(site.Host, ":443")
	}
	path = strings.Split(strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git"), "/")
	isOdd := func(part string) bool { return !pathPart.MatchString(part) || strings.Trim(part, ".") == "" }
	if len(path) < 2 || slices.ContainsFunc(path, isOdd) {
		return nil, nil, fault.New(fault.Invalid, "pull requests need a Repository whose url ends in OWNER/NAME")
	}
	return site, path, nil
}
