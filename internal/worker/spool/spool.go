// Package spool is the directory through which a worker and a runner talk, so that each can outlive the other.
//
//	job.json     the job and the worker's settings   written by the worker
//	in/          downloads, and indexes of checkouts worker
//	orders.json  whether to stop                     worker
//	lock         held while the runner has the job; holds its process ID
//	started      the job may have changed something  runner
//	log          masked, and only ever appended to   runner
//	out/         artifacts, and the newest state     runner
//	spare/       room for an apply's last writes     runner
//	result.json  written after all of the above      runner
package spool

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"furrow/internal/core/run"
	"furrow/internal/protocol"
	"furrow/internal/worker/limit"
	"furrow/internal/worker/release"
	"furrow/internal/worker/sandbox"
)

// Settings are what a runner needs to know of its worker. Paths are absolute.
type Settings struct {
	DataDir  string         `json:"dataDir"`
	WorkRoot string         `json:"workRoot"`
	Releases release.Config `json:"releases"`
	// Environ is the part of the worker's environment that runs inherit.
	Environ []string `json:"environ"`
	// ProviderInstallation is that block of the worker's CLI configuration, if it has one.
	ProviderInstallation string `json:"providerInstallation,omitempty"`
	// ServerURL is where an engine reaches the server.
	ServerURL string `json:"serverURL,omitempty"`
	// Gateway lets the plans of workspaces that allow it go through the gateway.
	Gateway bool `json:"gateway,omitempty"`
	// Listed adds to the providers that plugin.Listed knows.
	Listed []string `json:"listed,omitempty"`
	// Sandbox is nil if runs are not confined.
	Sandbox *sandbox.Policy `json:"sandbox,omitempty"`
	// Limits bound each job.
	Limits limit.Policy `json:"limits,omitzero"`
}

// Spool is one job's directory. It holds secrets.
type Spool struct {
	Dir      string       `json:"-"`
	Job      protocol.Job `json:"job"`
	Settings Settings     `json:"settings"`
}

// StopRequest is how a worker asks a runner to stop. The zero StopRequest asks for nothing.
type StopRequest struct {
	protocol.Orders
	// Shutdown interrupts the job because the worker is stopping, not because the job is unwanted.
	Shutdown bool `json:"shutdown,omitempty"`
}

const (
	jobFile    = "job.json"
	stopFile   = "orders.json"
	markerFile = "started"
	resultFile = "result.json"
)

// Create makes the spool of a job in dir, which must not exist.
func Create(dir string, job protocol.Job, settings Settings) (*Spool, error) {
	s := &Spool{Dir: dir, Job: job, Settings: settings}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	err := errors.Join(os.Mkdir(s.Path("in"), 0o700), os.Mkdir(s.Path("out"), 0o700), s.Put(jobFile, s))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return s, nil
}

// Open reads an existing spool.
func Open(dir string) (*Spool, error) {
	s := &Spool{Dir: dir}
	if err := s.Get(jobFile, s); err != nil {
		return nil, err
	}
	return s, nil
}

// Remove deletes the spool. The job goes first, so that what a crash leaves is never taken for a job.
func (s *Spool) Remove() error {
	if err := os.Remove(s.Path(jobFile)); err != nil {
		return err
	}
	return os.RemoveAll(s.Dir)
}

// Writes reports whether the job can change infrastructure or state. Only then are its files synced.
func (s *Spool) Writes() bool {
	return s.Job.Kind == protocol.JobApply || s.Job.Kind == protocol.JobMigrate || s.Job.Kind == protocol.JobTest
}

// Watched reports whether a stock CLI is waiting for each line of the job's log.
func (s *Spool) Watched() bool {
	r := s.Job.Run
	return r != nil && (r.Structured || r.TextLog)
}

// Path returns the path of a file in the spool.
func (s *Spool) Path(name ...string) string { return filepath.Join(s.Dir, filepath.Join(name...)) }

// Input returns the path of a downloaded artifact.
func (s *Spool) Input(name protocol.Artifact) string { return s.Path("in", string(name)) }

// Index returns the path of the index of a checkout that the job has been lent.
func (s *Spool) Index(name protocol.Artifact) string { return s.Input(name) + ".index" }

// Output returns the path of an artifact to upload.
func (s *Spool) Output(name protocol.Artifact) string { return s.Path("out", string(name)) }

// Save publishes an artifact whole, in place of any earlier copy.
func (s *Spool) Save(name protocol.Artifact, data []byte) error {
	return WriteFile(s.Output(name), data, s.Writes())
}

// LogPath returns the path of the job's log.
func (s *Spool) LogPath() string { return s.Path("log") }

// OpenLog opens the job's log for appending.
func (s *Spool) OpenLog() (*os.File, error) {
	return os.OpenFile(s.LogPath(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
}

// RequestStop replaces the stop request that the runner sees.
func (s *Spool) RequestStop(request StopRequest) error {
	data, err := json.Marshal(request)
	if err != nil {
		return fmt.Errorf("encode the request to stop: %w", err)
	}
	return s.writeOrUseSpare(s.Path(stopFile), data, false)
}

// StopRequest returns the latest stop request.
func (s *Spool) StopRequest() StopRequest {
	var request StopRequest
	_ = s.Get(stopFile, &request) // Most jobs are never asked to stop.
	return request
}

// MarkStarted records that the job is about to change something. The mark, the job and the named files
// of the spool then survive a loss of power.
func (s *Spool) MarkStarted(names ...string) error {
	if err := os.WriteFile(s.Path(markerFile), nil, 0o600); err != nil {
		return err
	}
	for _, name := range append(names, jobFile, markerFile, ".", "..") {
		if err := Sync(s.Path(name)); err != nil {
			return err
		}
	}
	return nil
}

// Started reports whether the job may have changed something.
func (s *Spool) Started() bool {
	_, err := os.Stat(s.Path(markerFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// Finish records the job's result.
func (s *Spool) Finish(result run.Result) error {
	data, err := json.Marshal(result)
	if err != nil {
		return fmt.Errorf("encode the result: %w", err)
	}
	return s.writeOrUseSpare(s.Path(resultFile), data, s.Writes())
}

// Result returns the job's result, if it has one.
func (s *Spool) Result() (run.Result, bool) {
	var result run.Result
	err := s.Get(resultFile, &result)
	return result, err == nil
}

// Put replaces a file of the spool with value as JSON.
func (s *Spool) Put(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode %s: %w", name, err)
	}
	return WriteFile(s.Path(name), data, false)
}

// Get reads what Put wrote.
func (s *Spool) Get(name string, value any) error {
	data, err := os.ReadFile(s.Path(name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("read %s: %w", s.Path(name), err)
	}
	return nil
}
