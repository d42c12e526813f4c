package source

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"furrow/internal/archive"
	"furrow/internal/core/fault"
	"furrow/internal/core/source"
)

const ociModulePackage = "application/vnd.opentofu.modulepkg"

var challengeParameter = regexp.MustCompile(`(\w+)="([^"]*)"`)

// fetchOCI reads a module package by the OCI distribution protocol. The revision is the digest of its manifest.
func fetchOCI(ctx context.Context, req Request, client webClient) (Result, error) {
	host, repository := req.Address.Object()
	base := "https://" + host + "/v2/" + repository
	get, err := client.newRequest(ctx, base+"/manifests/"+cmp.Or(req.Address.Ref, "latest"))
	if err != nil {
		return Result{}, err
	}
	get.Header.Set("Accept", "application/vnd.oci.image.manifest.v1+json")
	manifest, err := ask(client.Client, get)
	if challenge := manifest.header.Get("WWW-Authenticate"); err != nil && strings.HasPrefix(challenge, "Bearer ") {
		if err := signInToOCI(client.Client, get, challenge); err != nil {
			return Result{}, fmt.Errorf("sign in to %s: %w", host, err)
		}
		manifest, err = ask(client.Client, get)
	}
	if err != nil {
		return Result{}, err
	}
	revision := archive.Digest(manifest.body)
	if req.Address.Pinned() && revision != req.Address.Ref {
		return Result{}, fmt.Errorf("the registry sent a manifest with another digest, %s", revision)
	}
	if revision == req.Known {
		return Result{Revision: revision}, nil
	}
	req.Address.Checksum, err = packageLayer(manifest.body)
	if err != nil {
		return Result{}, err
	}
	get.URL, err = url.Parse(base + "/blobs/" + req.Address.Checksum)
	if err != nil {
		return Result{}, fmt.Errorf("build the layer's URL: %w", err)
	}
	get.Header.Del("Accept")
	resp, err := client.Do(get)
	if err != nil {
		return Result{}, withoutURL(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return Result{}, statusError(resp.StatusCode, "")
	}
	return download(ctx, req, revision, resp.ContentLength, resp.Body)
}

// signInToOCI exchanges the login of a refused request, if it has one, for a token, and puts that in its place.
func signInToOCI(client *http.Client, refused *http.Request, challenge string) error {
	parameters := url.Values{}
	for _, m := range challengeParameter.FindAllStringSubmatch(challenge, -1) {
		parameters.Set(m[1], m[2])
	}
	get, err := http.NewRequestWithContext(refused.Context(), http.MethodGet, parameters.Get("realm"), nil)
	if err != nil || get.URL.Scheme != "https" {
		return errors.New("the registry names no https address for tokens")
	}
	get.URL.RawQuery = url.Values{"service": parameters["service"], "scope": parameters["scope"]}.Encode()
	if username, password, ok := refused.BasicAuth(); ok {
		get.SetBasicAuth(username, password)
	}
	a, err := ask(client, get)
	if err != nil {
		return err
	}
	var granted struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	if err := decodeJSON(bytes.NewReader(a.body), &granted); err != nil {
		return err
	}
	refused.Header.Set("Authorization", "Bearer "+cmp.Or(granted.Token, granted.AccessToken))
	return nil
}

// packageLayer returns the digest of the zip in a module package's manifest.
func packageLayer(text []byte) (string, error) {
	var manifest struct {
		ArtifactType string `json:"artifactType"`
		Layers       []struct {
			MediaType string `json:"mediaType"`
			Digest    string `json:"digest"`
		} `json:"layers"`
	}
	if err := decodeJSON(bytes.NewReader(text), &manifest); err != nil {
		return "", err
	}
	var zips []string
	for _, layer := range manifest.Layers {
		if layer.MediaType == "archive/zip" {
			zips = append(zips, layer.Digest)
		}
	}
	if manifest.ArtifactType != ociModulePackage || len(zips) != 1 {
		return "", fault.New(fault.Invalid,
			"the artifact is no module package; push one of type %s, with one archive/zip layer", ociModulePackage)
	}
	return source.ParseChecksum(zips[0])
}
