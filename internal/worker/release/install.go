package release

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"time"

	"furrow/internal/core/fault"
)

const (
	downloadPatience = time.Minute
	maxProgram       = 1 << 30
)

// install downloads a version into the cache, unless another process does so first.
func (f *finder) install(ctx context.Context, version string) (string, error) {
	if f.Offline {
		return "", errors.New("it was removed while being chosen")
	}
	unlock, err := f.lock(ctx, string(f.binary)+"-"+version)
	if err != nil {
		return "", err
	}
	defer unlock()
	program := f.cachePath(version)
	if isProgram(program) {
		return program, nil
	}

	// The name is fixed, so that the next attempt clears what a killed one left.
	staging := filepath.Join(f.CacheDir, string(f.binary), "."+version+".partial")
	if err := errors.Join(os.RemoveAll(staging), os.MkdirAll(staging, 0o755)); err != nil {
		return "", err
	}
	defer os.RemoveAll(staging)
	name, checksum, err := f.signedArchive(ctx, version)
	if err != nil {
		return "", err
	}
	source := f.site.file(version, name)
	fmt.Fprintf(f.log, "Downloading %s %s from %s\n", f.binary, version, shown(source))
	archive := filepath.Join(staging, name)
	staged := filepath.Join(staging, "program")
	if err := download(ctx, source, checksum, archive); err != nil {
		return "", err
	}
	if err := f.unpack(archive, staged); err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(program), 0o755); err != nil {
		return "", err
	}
	return program, os.Rename(staged, program)
}

// download saves a release's archive as dest, and fails unless its digest is the signed one.
func download(ctx context.Context, source *url.URL, want []byte, dest string) error {
	file, err := os.Create(dest)
	if err != nil {
		return err
	}
	hash := sha256.New()
	if err := errors.Join(
		get(ctx, source, io.MultiWriter(file, hash), maxProgram, downloadPatience), file.Close(),
	); err != nil {
		return err
	}
	if got := hash.Sum(nil); !bytes.Equal(got, want) {
		return fault.New(fault.Invalid,
			"%s has the checksum %x, but the signed one is %x; it was damaged or altered, so check the mirror",
			shown(source), got, want)
	}
	return nil
}

// unpack writes the engine in archive to dest, read-only and synced. Nothing else is taken from the archive.
func (f *finder) unpack(archive, dest string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	open := zipMember
	if filepath.Ext(archive) != ".zip" {
		open = tarMember
	}
	member, err := open(file, string(f.binary))
	if err != nil {
		return fault.New(fault.Invalid, "the release's archive holds no %s program (%v); check the mirror", f.binary, err)
	}
	out, err := os.OpenFile(dest, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o555)
	if err != nil {
		return err
	}
	return errors.Join(copyAtMost(out, member, maxProgram), out.Sync(), out.Close())
}

func zipMember(file *os.File, name string) (io.Reader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(file, info.Size())
	if err != nil {
		return nil, fmt.Errorf("open the zip: %w", err)
	}
	member, err := archive.Open(name)
	if err != nil {
		return nil, fmt.Errorf("search the zip: %w", err)
	}
	return member, nil
}

func tarMember(file *os.File, name string) (io.Reader, error) {
	stream, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("open the tar.gz: %w", err)
	}
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil, fs.ErrNotExist
		}
		if err != nil {
			return nil, fmt.Errorf("search the tar.gz: %w", err)
		}
		if header.Typeflag == tar.TypeReg && path.Clean(header.Name) == name {
			return archive, nil
		}
	}
}
