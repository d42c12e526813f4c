// Package release chooses and installs engines.
package release

import (
	"context"
	"errors"
	"io"

	"furrow/internal/core/engine"
)

// Config says where engines come from.
type Config struct {
	CacheDir, Path              string
	Offline                     bool
	TofuMirror, TerraformMirror string
	KeyFile                     string
}

// Engine is an installed engine.
type Engine struct {
	Binary        engine.Binary
	Version, Path string
}

// Find chooses an engine, and installs it if need be.
func (c Config) Find(ctx context.Context, want engine.Choice, tree, dir string, required []engine.Requirement, log io.Writer) (Engine, error) {
	return Engine{}, errors.ErrUnsupported
}
