package release

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"
)

const (
	indexLife       = time.Hour
	indexLifeOnMiss = time.Minute
	failureLife     = 3 * time.Minute

	// patiencesPerIndex bounds the whole request, against a site that answers a byte at a time.
	patiencesPerIndex = 5
	maxIndex          = 64 << 20
)

// indexPatience is how long a run waits for a silent site while it has an installed version to fall back on.
var indexPatience = 4 * time.Second

// index is the outcome of asking a site for its versions.
type index struct {
	Asked    time.Time `json:"asked"`
	Versions []string  `json:"versions,omitempty"`
	Failure  string    `json:"failure,omitempty"`
	// Patience is the timeout that ran out, if the site took too long.
	Patience time.Duration `json:"patience,omitempty"`
}

// answers reports whether this outcome can be reused: a request with this timeout would probably end the same way.
func (i index) answers(life, patience time.Duration) bool {
	if i.Patience != 0 && i.Patience < patience {
		return false
	}
	if i.Failure != "" {
		life = failureLife
	}
	age := time.Since(i.Asked)
	return age >= 0 && age < life
}

// index returns the site's versions as of no more than life ago, or a recent failure to get them.
func (f *finder) index(ctx context.Context, life, patience time.Duration) (index, error) {
	name := digest(f.site.index.String())
	path := filepath.Join(f.CacheDir, "index", name+".json")
	if idx, ok := recall[index](path); ok && idx.answers(life, patience) {
		return idx, nil
	}
	unlock, err := f.lock(ctx, "index-"+name)
	if err != nil {
		return index{}, err
	}
	defer unlock()
	if idx, ok := recall[index](path); ok && idx.answers(life, patience) {
		return idx, nil
	}

	versions, err := f.site.versions(ctx, patience)
	if ctx.Err() != nil {
		// A cancelled run says nothing about the site.
		return index{}, ctx.Err()
	}
	idx := index{Asked: time.Now(), Versions: versions}
	if err != nil {
		idx.Failure = err.Error()
	}
	if errors.Is(err, errSilent) || errors.Is(err, context.DeadlineExceeded) {
		idx.Patience = patience
	}
	return idx, remember(path, idx)
}

func (s site) versions(ctx context.Context, patience time.Duration) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, patiencesPerIndex*patience)
	defer cancel()
	var body bytes.Buffer
	if err := get(ctx, s.index, &body, maxIndex, patience); err != nil {
		return nil, err
	}
	versions, err := s.parseIndex(body.Bytes())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shown(s.index), err)
	}
	return versions, nil
}
