package release

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"time"
)

const (
	indexLife       = time.Hour
	indexLifeOnMiss = time.Minute
	failureLife     = 3 * time.Minute

	// A run waits for the index, and has installed versions to fall back on.
	indexPatience = 4 * time.Second
	indexTimeout  = 20 * time.Second
	maxIndex      = 64 << 20
)

// index is the outcome of asking a site for its versions.
type index struct {
	Asked    time.Time `json:"asked"`
	Versions []string  `json:"versions,omitempty"`
	Failure  string    `json:"failure,omitempty"`
}

func (i index) fresh(life time.Duration) bool {
	if i.Failure != "" {
		life = failureLife
	}
	age := time.Since(i.Asked)
	return age >= 0 && age < life
}

// index returns the site's versions as of no more than life ago, or a recent failure to get them.
func (f *finder) index(ctx context.Context, life time.Duration) (index, error) {
	name := digest(f.site.index.String())
	path := filepath.Join(f.CacheDir, "index", name+".json")
	if idx, ok := recall[index](path); ok && idx.fresh(life) {
		return idx, nil
	}
	unlock, err := f.lock(ctx, "index-"+name)
	if err != nil {
		return index{}, err
	}
	defer unlock()
	if idx, ok := recall[index](path); ok && idx.fresh(life) {
		return idx, nil
	}

	versions, err := f.site.versions(ctx)
	if ctx.Err() != nil {
		// A cancelled run says nothing about the site.
		return index{}, ctx.Err()
	}
	idx := index{Asked: time.Now(), Versions: versions}
	if err != nil {
		idx.Failure = err.Error()
	}
	return idx, remember(path, idx)
}

func (s site) versions(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, indexTimeout)
	defer cancel()
	var body bytes.Buffer
	if err := get(ctx, s.index, &body, maxIndex, indexPatience); err != nil {
		return nil, err
	}
	versions, err := s.parseIndex(body.Bytes())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shown(s.index), err)
	}
	return versions, nil
}
