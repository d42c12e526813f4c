package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/net/html"

	"furrow/internal/core/fault"
	"furrow/internal/core/source"
)

const locationHeader = "X-Terraform-Get"

// fetchWeb takes the archive at a URL. If there is none, it asks the URL where the code is, as the engines do.
func fetchWeb(ctx context.Context, req Request, client webClient) (Result, error) {
	var notArchive error
	if !req.Address.Directory {
		var result Result
		result, notArchive = fetchArchive(ctx, req, client)
		archiveIsBad := fault.CodeOf(notArchive) != "" && !errors.Is(notArchive, errNoArchive)
		if notArchive == nil || archiveIsBad || req.Address.Checksum != "" {
			return result, notArchive
		}
	}
	get, err := client.newRequest(ctx, req.Address.URL)
	if err != nil {
		return Result{}, err
	}
	get.URL.RawQuery = strings.TrimPrefix(get.URL.RawQuery+"&terraform-get=1", "&")
	page, err := ask(client.Client, get)
	location := cmp.Or(page.header.Get(locationHeader), metaLocation(page.body))
	switch {
	case err == nil && location != "":
		return follow(ctx, req, client.env, page.url, location)
	case notArchive != nil:
		return Result{}, notArchive
	case err != nil:
		return Result{}, err
	}
	return Result{}, errNoArchive
}

// metaLocation returns the content of <meta name="terraform-get"> in the head of a page.
func metaLocation(page []byte) string {
	tokens := html.NewTokenizer(bytes.NewReader(page))
	for tokens.Next() != html.ErrorToken {
		token := tokens.Token()
		if token.Type == html.StartTagToken && token.Data == "body" {
			break
		}
		attributes := map[string]string{}
		for _, attribute := range token.Attr {
			attributes[attribute.Key] = attribute.Val
		}
		if token.Data == "meta" && attributes["name"] == "terraform-get" {
			return attributes["content"]
		}
	}
	return ""
}

// follow fetches the location that the server at base has named for req's source.
func follow(ctx context.Context, req Request, env environment, base *url.URL, location string) (Result, error) {
	if req.hops >= maxRedirects {
		return Result{}, fmt.Errorf("more than %d locations lead to one another", maxRedirects)
	}
	target, err := source.ParseLocation(absolute(base, location))
	if err != nil {
		return Result{}, fmt.Errorf("the server names a location that cannot be fetched: %w", err)
	}
	if target.Address.Unencrypted() && !req.Address.Unencrypted() && target.Address.Checksum == "" {
		return Result{}, errors.New(
			"the server names a location without encryption, which is not followed; serve the code over https",
		)
	}
	next := req
	next.Address = target.Address.Origin()
	next.Credentials = credentialsFor(req, target)
	next.Cache.Key += " leads to " + next.Address.URL
	next.hops++
	// The same content is another revision once the server names another directory in it.
	mark := ""
	if target.Address.Subdir != "" {
		mark = target.Address.Subdir + "@"
	}
	known, sameDirectory := strings.CutPrefix(req.Known, mark)
	next.Known = ""
	if sameDirectory {
		next.Known = known
	}
	result, err := fetch(ctx, next, env)
	if err != nil {
		shown, _, _ := strings.Cut(next.Address.URL, "?")
		return Result{}, redacted("it leads to "+shown, err, next.Credentials, env)
	}
	result.Revision = mark + result.Revision
	result.Subdir = strings.Trim(result.Subdir+"/"+target.Address.Subdir, "/")
	return result, nil
}

// absolute resolves a location that begins as a path does. Any other is not a URL, but a source address.
func absolute(base *url.URL, location string) string {
	first, _, _ := strings.Cut(location, "/")
	relative, err := url.Parse(location)
	if err != nil || first != "" && first != "." && first != ".." {
		return location
	}
	return base.ResolveReference(relative).String()
}

// credentialsFor returns what may be shown at a location. A password stays with the host that it
// was given for, while an ssh key gives nothing away to the server that it signs in to.
func credentialsFor(req Request, target source.Location) source.Credentials {
	if !target.Address.Kind.TakesSecret() {
		return source.Credentials{}
	}
	secret := req.Credentials
	if target.Username != "" && target.Password != "" {
		secret.Username = target.Username
		secret.Password = target.Password
	} else if req.Address.Kind != source.HTTPS || hostOf(req.Address.URL) != hostOf(target.Address.URL) {
		secret.Username = target.Username
		secret.Password = ""
	}
	return secret
}
