package release

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"furrow/internal/core/engine"
)

const (
	probeTimeout = 30 * time.Second
	// decoyVersion was never released, so only a version manager would try to run it.
	decoyVersion = "0.0.1"
)

// makers says how each engine is recognised: by its Go module, and by what its version command prints.
var makers = map[engine.Binary]struct{ module, banner string }{
	engine.Tofu:      {"github.com/opentofu/opentofu", "OpenTofu v"},
	engine.Terraform: {"github.com/hashicorp/terraform", "Terraform v"},
}

func (f *finder) cachePath(version string) string {
	return filepath.Join(f.CacheDir, string(f.binary), version, string(f.binary))
}

// locate returns the program of an installed version, from the cache or else from the search path.
func (f *finder) locate(ctx context.Context, version string) (string, bool) {
	if path := f.cachePath(version); isProgram(path) {
		return path, true
	}
	for e := range f.onPath(ctx) {
		if e.Version == version {
			return e.Path, true
		}
	}
	return "", false
}

// Installed lists the versions of an engine that need no download. It writes nothing to the cache.
func (c Config) Installed(ctx context.Context, binary engine.Binary) ([]string, error) {
	scratch, err := os.MkdirTemp("", "furrow-engines")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	versions := (&finder{Config: Config{CacheDir: scratch, Path: c.Path}, binary: binary, log: io.Discard}).installed(ctx)
	if c.CacheDir != "" {
		versions = append(versions, (&finder{Config: Config{CacheDir: c.CacheDir}, binary: binary}).installed(ctx)...)
	}
	slices.Sort(versions)
	return slices.Compact(versions), nil
}

// installed lists the versions that locate would find.
func (f *finder) installed(ctx context.Context) []string {
	var versions []string
	entries, _ := os.ReadDir(filepath.Join(f.CacheDir, string(f.binary))) // absent until the first download
	for _, e := range entries {
		if engine.IsExact(e.Name()) && isProgram(f.cachePath(e.Name())) {
			versions = append(versions, e.Name())
		}
	}
	for e := range f.onPath(ctx) {
		versions = append(versions, e.Version)
	}
	return versions
}

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// onPath yields the usable engines on the search path, in order, and examines each only when it is reached.
func (f *finder) onPath(ctx context.Context) iter.Seq[Engine] {
	if f.probed == nil {
		f.probed = map[string]Engine{}
	}
	return func(yield func(Engine) bool) {
		for _, dir := range filepath.SplitList(f.Path) {
			path := filepath.Join(dir, string(f.binary))
			// A relative entry could name a program that came with the module.
			if !filepath.IsAbs(dir) || !isProgram(path) {
				continue
			}
			e, known := f.probed[path]
			if !known {
				var err error
				e, err = f.identify(ctx, path)
				if err != nil && ctx.Err() == nil {
					fmt.Fprintf(f.log, "Not using %s: %v.\n", path, err)
				}
				f.probed[path] = e
			}
			if e.Version != "" && !yield(e) {
				return
			}
		}
	}
}

// probe is the version of a program, for as long as its file stays the same.
type probe struct {
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	Version  string `json:"version"`
}

func (p probe) describes(info fs.FileInfo) bool {
	return p.Size == info.Size() && p.Modified == info.ModTime().UnixNano() && engine.IsExact(p.Version)
}

// identify learns the version of a program. Only the engine's own executable is remembered:
// what a wrapper runs can change while the wrapper does not.
func (f *finder) identify(ctx context.Context, path string) (Engine, error) {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return Engine{}, fmt.Errorf("resolve the engine's path: %w", err)
	}
	info, err := os.Stat(target)
	if err != nil {
		return Engine{}, err
	}
	record := filepath.Join(f.CacheDir, "path", string(f.binary)+"-"+digest(target)+".json")
	if p, ok := recall[probe](record); ok && p.describes(info) {
		return Engine{Binary: f.binary, Version: p.Version, Path: target}, nil
	}
	genuine := builtFrom(target, makers[f.binary].module)
	if genuine {
		path = target // a link may be pointed elsewhere between plan and apply
	}
	version, err := f.askVersion(ctx, path)
	if err != nil {
		return Engine{}, err
	}
	if genuine {
		// A cache that cannot be written only costs time.
		_ = remember(record, probe{Size: info.Size(), Modified: info.ModTime().UnixNano(), Version: version})
	}
	return Engine{Binary: f.binary, Version: version, Path: path}, nil
}

// builtFrom reports whether the file is a Go program with the given main module. It searches for the line that the
// linker writes, because debug/buildinfo cannot read executables whose headers conda has patched.
func builtFrom(path, module string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	line := []byte("\nmod\t" + module + "\t")
	chunk := make([]byte, 256<<10)
	for offset := int64(0); ; offset += int64(len(chunk) - len(line)) {
		n, err := file.ReadAt(chunk, offset)
		if found := bytes.Contains(chunk[:n], line); found || err != nil {
			return found
		}
	}
}

// askVersion runs a program among version files that name a version nobody has. The shim of a version manager
// fails there, and is not used: in a run's directory it would follow the module's files instead of the choice
// made here. Asking in the module's own directory would let those files pick a program to run outside the sandbox.
func (f *finder) askVersion(ctx context.Context, path string) (string, error) {
	dir, err := os.MkdirTemp("", "furrow-version-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	for name, content := range map[string]string{
		engine.Tofu.VersionFile():      decoyVersion,
		engine.Terraform.VersionFile(): decoyVersion,
		".tool-versions":               "opentofu " + decoyVersion + "\nterraform " + decoyVersion,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content+"\n"), 0o600); err != nil {
			return "", err
		}
	}

	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "version")
	cmd.Dir = dir
	cmd.WaitDelay = time.Second
	cmd.Env = []string{
		"PATH=" + f.Path + string(filepath.ListSeparator) + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"),
		"TF_CLI_CONFIG_FILE=" + os.DevNull, "CHECKPOINT_DISABLE=1",
		"TFENV_AUTO_INSTALL=false", "TOFUENV_AUTO_INSTALL=false", "TENV_AUTO_INSTALL=false",
		"MISE_NOT_FOUND_AUTO_INSTALL=false",
	}
	const hint = "if it is a version manager's shim, put the engine's own directory on PATH"
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("its version command failed (%w); %s", err, hint)
	}
	for line := range strings.Lines(string(out)) {
		version, ok := strings.CutPrefix(strings.TrimSpace(line), makers[f.binary].banner)
		if ok && version == decoyVersion {
			return "", errors.New("its version depends on the directory; " + hint)
		}
		if ok && engine.IsExact(version) {
			return version, nil
		}
	}
	return "", fmt.Errorf("it does not report a version of %s", f.binary)
}
