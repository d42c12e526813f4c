package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/idna"
)

// registry speaks the engines' module registry protocol to one host.
type registry struct {
	client      *http.Client
	host, token string
}

// fetchRegistry names a revision by its version, which a registry never gives to other content.
func fetchRegistry(ctx context.Context, req Request, env environment, client *http.Client) (Result, error) {
	host, module := req.Address.Module()
	_, password, err := req.Credentials.Basic()
	if err != nil {
		return Result{}, err
	}
	r := registry{client: client, host: host, token: cmp.Or(password, registryToken(host, env))}
	service, err := r.discover(ctx)
	if err != nil {
		return Result{}, err
	}
	offered, err := r.versions(ctx, service.JoinPath(module, "versions"))
	if err != nil {
		return Result{}, err
	}
	version := req.Address.Newest(offered)
	if version == "" {
		return Result{}, fmt.Errorf(
			"none of the module's %d versions is a release that ?version= allows; publish one, or correct the constraint",
			len(offered),
		)
	}
	if version == req.Known {
		return Result{Revision: version}, nil
	}
	downloadURL := service.JoinPath(module, version, "download")
	location, err := r.locate(ctx, downloadURL)
	if err != nil {
		return Result{}, err
	}
	req.Known = ""
	result, err := follow(ctx, req, env, downloadURL, location)
	result.Revision = version
	return result, err
}

// registryToken reads TF_TOKEN_host, in whose name "_" stands for "." and "__" may stand for "-".
func registryToken(host string, env environment) string {
	for name, token := range env {
		named, isToken := strings.CutPrefix(name, "TF_TOKEN_")
		named, _ = idna.ToUnicode(strings.NewReplacer("__", "-", "_", ".").Replace(strings.ToLower(named)))
		if isToken && named == host {
			return strings.TrimSpace(token)
		}
	}
	return ""
}

func (r registry) get(ctx context.Context, address string) (answer, error) {
	get, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return answer{}, withoutURL(err)
	}
	if r.token != "" {
		get.Header.Set("Authorization", "Bearer "+r.token)
	}
	a, err := ask(r.client, get)
	switch a.status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
		variable := "TF_TOKEN_" + strings.NewReplacer("-", "__", ".", "_").Replace(r.host)
		return a, fmt.Errorf("%s answered %d %s; check the address, and for a private registry give a token as %s in a "+
			"Profile, or as the password of a sourceSecret",
			r.host, a.status, http.StatusText(a.status), variable)
	}
	return a, err
}

// discover returns the base URL of the host's modules.
func (r registry) discover(ctx context.Context) (*url.URL, error) {
	a, err := r.get(ctx, "https://"+r.host+"/.well-known/terraform.json")
	if err != nil {
		return nil, err
	}
	var services struct {
		Modules string `json:"modules.v1"`
	}
	if decodeJSON(bytes.NewReader(a.body), &services) != nil || services.Modules == "" {
		return nil, fmt.Errorf("%s is no module registry; for a repository there, write git::https:// before the address",
			r.host)
	}
	service, err := a.url.Parse(services.Modules)
	if err != nil || service.Scheme != "https" {
		return nil, fmt.Errorf("%s names no https address for its modules", r.host)
	}
	return service, nil
}

func (r registry) versions(ctx context.Context, address *url.URL) ([]string, error) {
	a, err := r.get(ctx, address.String())
	if err != nil {
		return nil, err
	}
	var listing struct {
		Modules []struct {
			Versions []struct {
				Version string `json:"version"`
			} `json:"versions"`
		} `json:"modules"`
	}
	if err := decodeJSON(bytes.NewReader(a.body), &listing); err != nil || len(listing.Modules) == 0 {
		return nil, err
	}
	// Any further modules are ones that the first depends on.
	var versions []string
	for _, v := range listing.Modules[0].Versions {
		versions = append(versions, v.Version)
	}
	return versions, nil
}

// locate asks where a version is. Terraform's protocol answers in a header, and OpenTofu's in the body.
func (r registry) locate(ctx context.Context, address *url.URL) (string, error) {
	a, err := r.get(ctx, address.String())
	if err != nil {
		return "", err
	}
	if location := a.header.Get(locationHeader); location != "" {
		return location, nil
	}
	var body struct {
		Location string `json:"location"`
	}
	if decodeJSON(bytes.NewReader(a.body), &body) != nil || body.Location == "" {
		return "", errors.New("the registry does not say where the version can be downloaded")
	}
	return body.Location, nil
}
