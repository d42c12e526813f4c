package ownsecrets

import (
	"slices"
	"sync"
	"time"

	"furrow/internal/core/mask"
)

// rereadAfter bounds how often the files are read while a run prints.
const rereadAfter = 250 * time.Millisecond

// Watcher follows a worker's secrets through a job, during which an agent may renew a token in its file.
// It is safe for concurrent use, and a nil Watcher knows no secrets.
type Watcher struct {
	environ []string

	mu      sync.Mutex
	read    time.Time
	secrets []string
	// first counts the secrets that there were at the start.
	first   int
	renewed *mask.Masker
}

// Watch begins to follow the secrets of an environment.
func Watch(environ []string) *Watcher {
	secrets := Find(environ)
	return &Watcher{environ: environ, read: time.Now(), secrets: secrets, first: len(secrets)}
}

// Seen returns all the secrets that there have been so far.
func (w *Watcher) Seen() []string {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.secrets)
}

// Renewed returns a masker of the secrets that have appeared since Watch. Usually it is nil.
func (w *Watcher) Renewed() *mask.Masker {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.read) < rereadAfter {
		return w.renewed
	}
	known := len(w.secrets)
	for _, secret := range Find(w.environ) {
		if !slices.Contains(w.secrets, secret) {
			w.secrets = append(w.secrets, secret)
		}
	}
	if len(w.secrets) > known {
		w.renewed = mask.New(w.secrets[w.first:])
	}
	w.read = time.Now()
	return w.renewed
}
