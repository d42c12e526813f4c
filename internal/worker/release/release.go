// Package release chooses and installs engines.
//
// Every run is a new process, so all that is worth remembering is in the cache directory:
//
//	BINARY/VERSION/BINARY   a verified engine, which never changes
//	index/                  each site's versions, or why it could not be reached
//	path/                   the versions of the engines on the search path
//	locks/
package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"furrow/internal/core/engine"
	"furrow/internal/core/fault"
)

// Config says where engines come from. Any number of processes may share one.
type Config struct {
	// CacheDir holds downloaded engines. It is required, and is made on first use.
	CacheDir string `json:"cacheDir"`
	// Path lists directories that may hold engines, as PATH does. Relative ones are passed over.
	Path string `json:"path,omitempty"`
	// Offline restricts the choice to installed versions. The network is then never used.
	Offline bool `json:"offline,omitempty"`
	// TofuMirror replaces OpenTofu's release sites. It is the URL under which api.json and vVERSION/FILE are.
	TofuMirror string `json:"tofuMirror,omitempty"`
	// TerraformMirror replaces Terraform's release site. It is the URL under which terraform/index.json and
	// terraform/VERSION/FILE are, with or without the final /terraform.
	TerraformMirror string `json:"terraformMirror,omitempty"`
	// KeyFile holds armored OpenPGP public keys to trust beside the makers' own, for a mirror that signs for itself.
	KeyFile string `json:"keyFile,omitempty"`
}

// Engine is an installed engine.
type Engine struct {
	Binary  engine.Binary `json:"binary"`
	Version string        `json:"version"`
	Path    string        `json:"path"`
}

// Choice returns the settled choice that names e.
func (e Engine) Choice() engine.Choice { return engine.Choice{Binary: e.Binary, Version: e.Version} }

// Validate returns a fault.Invalid if a mirror's URL or the key file is unusable, so that a worker can refuse to start.
func (c Config) Validate() error {
	for _, binary := range []engine.Binary{engine.Tofu, engine.Terraform} {
		if _, err := c.site(binary); err != nil {
			return err
		}
	}
	_, err := readKeyFile(c.KeyFile)
	return err
}

// Find chooses the engine for the module in dir, a directory of tree, and installs it if need be.
// want.Version decides, else the nearest version file from dir up to tree, else latest-allowed.
// The empty Binary is tofu. Downloads and fall-backs are reported to log.
//
// An error that a retry cannot cure is a fault.Invalid.
func (c Config) Find(
	ctx context.Context, want engine.Choice, tree, dir string, required []engine.Requirement, log io.Writer,
) (Engine, error) {
	if err := want.Validate(); err != nil {
		return Engine{}, err
	}
	if c.CacheDir == "" {
		return Engine{}, errors.New("find an engine: no cache directory is configured")
	}
	var err error
	c.CacheDir, err = filepath.Abs(c.CacheDir)
	if err != nil {
		return Engine{}, fmt.Errorf("locate the cache of engines: %w", err)
	}
	f := &finder{Config: c, binary: cmp.Or(want.Binary, engine.Tofu), required: required, log: cmp.Or(log, io.Discard)}
	f.site, err = c.site(f.binary)
	if err != nil {
		return Engine{}, err
	}
	if want.Version != "" {
		f.request, err = engine.ParseRequest(want.Version)
	} else {
		f.request, err = moduleRequest(f.binary, tree, dir)
	}
	if err != nil {
		return Engine{}, err
	}
	version, err := f.choose(ctx)
	if err != nil && ctx.Err() != nil {
		return Engine{}, ctx.Err()
	}
	if err != nil {
		return Engine{}, err
	}
	path, ok := f.locate(ctx, version)
	if !ok {
		path, err = f.install(ctx, version)
		if errors.Is(err, errNoRelease) {
			err = f.explainMissing(ctx, version, err)
		}
		if err != nil {
			return Engine{}, fmt.Errorf("install %s %s: %w", f.binary, version, err)
		}
	}
	return Engine{Binary: f.binary, Version: version, Path: path}, nil
}

// finder is one call of Find.
type finder struct {
	Config
	binary   engine.Binary
	site     site
	request  engine.Request
	required []engine.Requirement
	log      io.Writer
	probed   map[string]Engine // by entry of Path; the zero Engine if it is unusable
}

func (f *finder) solve(available []string) (string, error) {
	return f.request.Solve(f.binary, f.required, available)
}

func (f *finder) choose(ctx context.Context) (string, error) {
	if f.request.String() == engine.MinRequired && len(f.required) == 0 {
		return f.solve(nil) // refused whatever is available
	}
	if err := f.request.CheckSupported(f.binary, f.required); err != nil {
		return "", err
	}
	if version, exact := f.request.Exact(); exact {
		if _, err := f.solve([]string{version}); err != nil {
			return "", err
		}
		// Its address is known without the index, which may be out of reach or behind the releases.
		if _, installed := f.locate(ctx, version); installed || !f.Offline {
			return version, nil
		}
	}
	if f.Offline {
		version, err := f.solve(f.installed(ctx))
		if err != nil {
			return "", fault.New(fault.Invalid, "%v (this worker is offline, so install the version on its PATH)", err)
		}
		return version, nil
	}

	idx, err := f.index(ctx, indexLife, indexPatience)
	if err != nil {
		return "", err
	}
	if idx.Failure != "" {
		if _, err := f.solve(f.installed(ctx)); err != nil {
			// With nothing to fall back on, a slow site is worth waiting for.
			idx, err = f.index(ctx, indexLife, downloadPatience)
			if err != nil {
				return "", err
			}
		}
	}
	if idx.Failure == "" {
		if version, err := f.solve(idx.Versions); err == nil {
			return version, nil
		}
		// A refusal is final, so it must not rest on a list from before the version was released.
		idx, err = f.index(ctx, indexLifeOnMiss, downloadPatience)
		if err != nil {
			return "", err
		}
	}
	version, err := f.solve(append(f.installed(ctx), idx.Versions...))
	switch {
	case idx.Failure == "":
		return version, err
	case err != nil:
		// This is a plain error, which is retried, because the site may come back.
		return "", fmt.Errorf("%s; the release index could not be read (%s), so only installed versions count",
			err.Error(), idx.Failure)
	}
	fmt.Fprintf(f.log, "The release index could not be read (%s); using the installed %s %s.\n",
		idx.Failure, f.binary, version)
	return version, nil
}

// explainMissing returns the error for a version whose files the site does not have.
func (f *finder) explainMissing(ctx context.Context, version string, missing error) error {
	idx, err := f.index(ctx, indexLifeOnMiss, indexPatience)
	switch {
	case err != nil:
		return err
	case slices.Contains(idx.Versions, version):
		// The site lists the version, so its files may yet arrive.
		return missing
	case idx.Failure != "":
		return fault.New(fault.Invalid, "%v; check the version", missing)
	}
	_, err = f.solve(idx.Versions)
	if err != nil {
		return err
	}
	return missing
}

// moduleRequest returns what the nearest version file asks for, or latest-allowed.
func moduleRequest(binary engine.Binary, tree, dir string) (engine.Request, error) {
	rel, err := filepath.Rel(tree, dir)
	if err != nil || !filepath.IsLocal(rel) {
		return engine.Request{}, fmt.Errorf("find a version file: %s is not inside %s", dir, tree)
	}
	// Errors quote the file, so a link must not lead out of the tree.
	root, err := os.OpenRoot(tree)
	if err != nil {
		return engine.Request{}, fmt.Errorf("find a version file: %w", err)
	}
	defer root.Close()
	for ; ; rel = filepath.Dir(rel) {
		name := filepath.Join(rel, binary.VersionFile())
		if _, err := root.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			return readVersionFile(root, name)
		}
		if rel == "." {
			return engine.ParseRequest(engine.LatestAllowed)
		}
	}
}

func readVersionFile(root *os.Root, name string) (engine.Request, error) {
	if info, err := root.Stat(name); err != nil || !info.Mode().IsRegular() {
		return engine.Request{}, fault.New(fault.Invalid, "%s: not a file inside the source; replace or remove it", name)
	}
	file, err := root.Open(name)
	if err != nil {
		return engine.Request{}, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, engine.MaxVersionFile+1))
	if err != nil {
		return engine.Request{}, fmt.Errorf("read the version file: %w", err)
	}
	return engine.ParseVersionFile(name, content)
}
