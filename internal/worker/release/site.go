package release

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
)

// site is where one engine's releases are, and how they are laid out.
type site struct {
	binary    engine.Binary
	index     *url.URL
	downloads *url.URL
}

func (c Config) site(binary engine.Binary) (site, error) {
	index := "https://get.opentofu.org/tofu"
	downloads := "https://github.com/opentofu/opentofu/releases/download"
	mirror, indexFile := c.TofuMirror, "api.json"
	if binary == engine.Terraform {
		index = "https://releases.hashicorp.com"
		downloads = "https://releases.hashicorp.com"
		mirror = c.TerraformMirror
		indexFile = "index.json"
	}
	base := func(official string) (*url.URL, bool) {
		u, err := url.Parse(cmp.Or(mirror, official))
		if err != nil || u.Host == "" || (u.Scheme != "http" && u.Scheme != "https") {
			return nil, false
		}
		if binary == engine.Terraform && !strings.HasSuffix(strings.TrimRight(u.Path, "/"), "/terraform") {
			u = u.JoinPath("terraform")
		}
		return u, true
	}
	indexBase, ok := base(index)
	if !ok {
		// The URL is not quoted: it may hold a password.
		return site{}, fault.New(fault.Invalid, "the %s mirror is not a URL such as https://mirror.example/%[1]s", binary)
	}
	downloadBase, _ := base(downloads)
	return site{binary: binary, index: indexBase.JoinPath(indexFile), downloads: downloadBase}, nil
}

// file returns the URL of one of a release's files.
func (s site) file(version, name string) *url.URL {
	if s.binary == engine.Tofu {
		version = "v" + version
	}
	return s.downloads.JoinPath(version, name)
}

// archiveNames lists the names that a release's archive for this machine may have, in order of preference.
// OpenTofu's first releases have only the zip.
func (s site) archiveNames(version string) []string {
	name := fmt.Sprintf("%s_%s_%s_%s", s.binary, version, runtime.GOOS, runtime.GOARCH)
	if s.binary == engine.Tofu {
		return []string{name + ".tar.gz", name + ".zip"}
	}
	return []string{name + ".zip"}
}

func (s site) checksumsName(version string) string {
	return fmt.Sprintf("%s_%s_SHA256SUMS", s.binary, version)
}

// signatureSuffixes lists what follows the name of the checksum file in the names of its signatures.
func (s site) signatureSuffixes() []string {
	if s.binary == engine.Tofu {
		return []string{".gpgsig"}
	}
	// In older releases, only the signature that is named for the current key is by that key.
	return []string{".72D7468F.sig", ".sig"}
}

// parseIndex returns the versions that have a build for this machine, or that do not list their builds.
func (s site) parseIndex(data []byte) ([]string, error) {
	type build struct{ OS, Arch string }
	var versions []string
	if s.binary == engine.Tofu {
		var doc struct {
			Versions []struct {
				ID    string
				Files []string
			}
		}
		if err := json.Unmarshal(data, &doc); err != nil || doc.Versions == nil {
			return nil, errNotAnIndex
		}
		for _, v := range doc.Versions {
			listed := func(name string) bool { return slices.Contains(v.Files, name) }
			if len(v.Files) == 0 || slices.ContainsFunc(s.archiveNames(v.ID), listed) {
				versions = append(versions, v.ID)
			}
		}
	} else {
		var doc struct {
			Versions map[string]struct{ Builds []build }
		}
		if err := json.Unmarshal(data, &doc); err != nil || doc.Versions == nil {
			return nil, errNotAnIndex
		}
		for version, v := range doc.Versions {
			if len(v.Builds) == 0 || slices.Contains(v.Builds, build{runtime.GOOS, runtime.GOARCH}) {
				versions = append(versions, version)
			}
		}
	}
	return slices.DeleteFunc(versions, func(v string) bool { return !engine.IsExact(v) }), nil
}

var (
	errNotAnIndex = errors.New("not a release index")
	errMissing    = errors.New("no such file")
	errNoRelease  = errors.New("there is no such release")
	errSilent     = errors.New("no answer")
)

// get copies at most limit bytes from u to w. It gives up once the site has sent nothing for as long as patience.
func get(ctx context.Context, u *url.URL, w io.Writer, limit int64, patience time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(patience, func() { cancel(fmt.Errorf("%w for %s", errSilent, patience)) })
	defer stall.Stop()
	fail := func(err error) error {
		// A url.Error repeats the URL with its user and query, which may be secret.
		if inner, ok := errors.AsType[*url.Error](err); ok {
			err = inner.Err
		}
		if cause := context.Cause(ctx); cause != nil {
			err = cause
		}
		return fmt.Errorf("%s: %w", shown(u), err)
	}

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return fail(err)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return fail(err)
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound:
		return fail(errMissing)
	default:
		return fail(fmt.Errorf("HTTP status %d", resp.StatusCode))
	}
	progress := writerFunc(func(p []byte) (int, error) {
		stall.Reset(patience)
		return w.Write(p)
	})
	if err := copyAtMost(progress, resp.Body, limit); err != nil {
		return fail(err)
	}
	return nil
}

func copyAtMost(w io.Writer, r io.Reader, limit int64) error {
	n, err := io.Copy(w, io.LimitReader(r, limit+1))
	if err != nil {
		return fmt.Errorf("stopped after %d bytes: %w", n, err)
	}
	if n > limit {
		return fmt.Errorf("larger than %d bytes", limit)
	}
	return nil
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// shown returns u without the parts that may be secret.
func shown(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}
