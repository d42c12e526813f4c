package archive

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
)

// ReadFiles returns the regular files whose names are wanted, by clean path. The archive must have passed Check.
func ReadFiles(r io.Reader, wanted func(name string) bool) (map[string][]byte, error) {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return nil, fmt.Errorf("read archive: %w", err)
	}
	files := map[string][]byte{}
	entries := tar.NewReader(unzipped)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, fmt.Errorf("read archive: %w", err)
		}
		name := path.Clean(header.Name)
		if header.Typeflag != tar.TypeReg || !wanted(name) {
			continue
		}
		files[name], err = io.ReadAll(entries)
		if err != nil {
			return nil, fmt.Errorf("read %s in archive: %w", name, err)
		}
	}
}
