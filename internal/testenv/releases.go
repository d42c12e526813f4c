package testenv

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"furrow/internal/core/engine"
)

// Tampering is a way in which a ReleaseServer misbehaves.
type Tampering string

// The ways.
const (
	Honest           Tampering = ""
	AlteredArchive   Tampering = "altered archive"   // the archive does not match its checksum
	AlteredChecksums Tampering = "altered checksums" // both are altered to match, under the old signature
	ForeignSignature Tampering = "foreign signature" // by a key that is not in KeyFile
	NoSignature      Tampering = "no signature"
	CutArchive       Tampering = "cut archive" // the connection ends part of the way through
	Unavailable      Tampering = "unavailable" // every answer is a 503
)

// ReleaseServer is a mirror of both engines' release sites on loopback, which signs with a key of its own.
type ReleaseServer struct {
	TofuMirror, TerraformMirror string // base URLs
	KeyFile                     string // the armored public key

	t             testing.TB
	key, stranger *openpgp.Entity
	mux           *http.ServeMux

	mu        sync.Mutex
	releases  []*servedRelease
	tampering Tampering
	requests  int
}

type servedRelease struct {
	binary      engine.Binary
	version     string
	archiveName string
	archive     []byte
	downloads   int
}

// NewReleaseServer starts a server with no releases, and ends it with the test.
func NewReleaseServer(t testing.TB) *ReleaseServer {
	t.Helper()
	s := &ReleaseServer{t: t, key: newSigningKey(t), stranger: newSigningKey(t), mux: http.NewServeMux()}
	var public bytes.Buffer
	w, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	if err != nil {
		t.Fatal(err)
	}
	s.KeyFile = filepath.Join(t.TempDir(), "mirror.asc")
	if err := errors.Join(s.key.Serialize(w), w.Close(), os.WriteFile(s.KeyFile, public.Bytes(), 0o644)); err != nil {
		t.Fatal(err)
	}
	s.mux.HandleFunc("GET /tofu/api.json", s.tofuIndex)
	s.mux.HandleFunc("GET /terraform/index.json", s.terraformIndex)
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.TofuMirror = server.URL + "/tofu"
	s.TerraformMirror = server.URL
	return s
}

func newSigningKey(t testing.TB) *openpgp.Entity {
	t.Helper()
	key, err := openpgp.NewEntity(
		"Test mirror", "", "mirror@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA},
	)
	if err != nil {
		t.Fatal(err)
	}
	return key
}

// Add publishes the program at path, such as Program(t, "tofu"), as a version of binary.
func (s *ReleaseServer) Add(binary engine.Binary, version, path string) {
	s.t.Helper()
	program, err := os.ReadFile(path)
	if err != nil {
		s.t.Fatal(err)
	}
	s.publish(binary, version, program)
}

// AddFakes publishes a FakeEngine for each version.
func (s *ReleaseServer) AddFakes(binary engine.Binary, versions ...string) {
	s.t.Helper()
	for _, version := range versions {
		s.publish(binary, version, FakeEngine(binary, version))
	}
}

// FakeEngine returns a script that answers every command as the engine answers `version`.
func FakeEngine(binary engine.Binary, version string) []byte {
	product := "OpenTofu"
	if binary == engine.Terraform {
		product = "Terraform"
	}
	return fmt.Appendf(nil, "#!/bin/sh\necho '%s v%s'\n", product, version)
}

// Tamper sets how the server behaves from now on.
func (s *ReleaseServer) Tamper(how Tampering) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tampering = how
}

// Requests returns how many requests of any kind have arrived.
func (s *ReleaseServer) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// Downloads returns how often a version's archive has been asked for.
func (s *ReleaseServer) Downloads(binary engine.Binary, version string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.releases {
		if r.binary == binary && r.version == version {
			return r.downloads
		}
	}
	return 0
}

func (s *ReleaseServer) publish(binary engine.Binary, version string, program []byte) {
	s.t.Helper()
	pack := packZip
	dir := "/terraform/" + version + "/"
	extension := ".zip"
	signature := ".sig"
	if binary == engine.Tofu {
		pack = packTar
		dir = "/tofu/v" + version + "/"
		extension = ".tar.gz"
		signature = ".gpgsig"
	}
	if binary == engine.Tofu && slices.Contains([]string{"1.6.0", "1.6.1", "1.6.2"}, version) {
		// These releases have only a zip.
		pack = packZip
		extension = ".zip"
	}
	archive := bytes.NewBuffer(make([]byte, 0, len(program)+len(program)/100+4096))
	if err := pack(archive, string(binary), program); err != nil {
		s.t.Fatal(err)
	}
	prefix := fmt.Sprintf("%s_%s_", binary, version)
	r := &servedRelease{binary: binary, version: version, archive: archive.Bytes(),
		archiveName: prefix + runtime.GOOS + "_" + runtime.GOARCH + extension}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.releases = append(s.releases, r)
	s.mux.HandleFunc("GET "+dir+r.archiveName, func(w http.ResponseWriter, _ *http.Request) { s.serveArchive(w, r) })
	s.mux.HandleFunc("GET "+dir+prefix+"SHA256SUMS", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(r.checksums(s.tampering == AlteredChecksums))
	})
	s.mux.HandleFunc("GET "+dir+prefix+"SHA256SUMS"+signature, func(w http.ResponseWriter, _ *http.Request) {
		s.serveSignature(w, r)
	})
}

// serve holds the lock for the handlers, which therefore take turns.
func (s *ReleaseServer) serve(w http.ResponseWriter, req *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	if s.tampering == Unavailable {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	s.mux.ServeHTTP(w, req)
}

func (s *ReleaseServer) serveArchive(w http.ResponseWriter, r *servedRelease) {
	r.downloads++
	body := r.content(s.tampering == AlteredArchive || s.tampering == AlteredChecksums)
	w.Header().Set("Content-Length", fmt.Sprint(len(body)))
	if s.tampering == CutArchive {
		body = body[:len(body)/2]
	}
	_, _ = w.Write(body)
}

func (s *ReleaseServer) serveSignature(w http.ResponseWriter, r *servedRelease) {
	key := s.key
	switch s.tampering {
	case NoSignature:
		w.WriteHeader(http.StatusNotFound)
		return
	case ForeignSignature:
		key = s.stranger
	}
	if err := openpgp.DetachSign(w, key, bytes.NewReader(r.checksums(false)), nil); err != nil {
		s.t.Errorf("sign the checksums: %v", err)
	}
}

func (r *servedRelease) content(altered bool) []byte {
	if altered {
		// Both formats still unpack with a byte added, so only verification can notice.
		return append(bytes.Clone(r.archive), 0)
	}
	return r.archive
}

func (r *servedRelease) checksums(altered bool) []byte {
	return fmt.Appendf(nil, "%x  %s_%s_other_platform.zip\n%x  %s\n",
		sha256.Sum256(nil), r.binary, r.version, sha256.Sum256(r.content(altered)), r.archiveName)
}

func (s *ReleaseServer) tofuIndex(w http.ResponseWriter, _ *http.Request) {
	type version struct {
		ID    string   `json:"id"`
		Files []string `json:"files"`
	}
	versions := []version{}
	for _, r := range s.releases {
		if r.binary == engine.Tofu {
			versions = append(versions, version{r.version, []string{r.archiveName}})
		}
	}
	_ = json.NewEncoder(w).Encode(map[string][]version{"versions": versions})
}

func (s *ReleaseServer) terraformIndex(w http.ResponseWriter, _ *http.Request) {
	type build struct {
		OS       string `json:"os"`
		Arch     string `json:"arch"`
		Filename string `json:"filename"`
	}
	type version struct {
		Version string  `json:"version"`
		Builds  []build `json:"builds"`
	}
	versions := map[string]version{}
	for _, r := range s.releases {
		if r.binary == engine.Terraform {
			versions[r.version] = version{r.version, []build{{runtime.GOOS, runtime.GOARCH, r.archiveName}}}
		}
	}
	_ = json.NewEncoder(w).Encode(map[string]map[string]version{"versions": versions})
}

// packZip does not compress, nor does packTar: a real engine would take seconds.
func packZip(w io.Writer, name string, program []byte) error {
	archive := zip.NewWriter(w)
	member, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
	if err != nil {
		return fmt.Errorf("add %s to the zip: %w", name, err)
	}
	_, err = member.Write(program)
	return errors.Join(err, archive.Close())
}

func packTar(w io.Writer, name string, program []byte) error {
	stream, err := gzip.NewWriterLevel(w, gzip.NoCompression)
	if err != nil {
		return fmt.Errorf("start compressing: %w", err)
	}
	archive := tar.NewWriter(stream)
	if err := errors.Join(
		archive.WriteHeader(&tar.Header{Name: "LICENSE", Mode: 0o644}),
		archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(program))}),
	); err != nil {
		return err
	}
	_, err = archive.Write(program)
	return errors.Join(err, archive.Close(), stream.Close())
}
