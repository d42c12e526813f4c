package written

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"time"
)

// Newest returns the latest modification time in an archive. It is zero for an empty one.
func Newest(packed io.Reader) (newest time.Time, err error) {
	zipped, err := gzip.NewReader(packed)
	if err != nil {
		return newest, fmt.Errorf("open the archive: %w", err)
	}
	archive := tar.NewReader(zipped)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return newest, nil
		} else if err != nil {
			return newest, fmt.Errorf("read the archive: %w", err)
		}
		if header.ModTime.After(newest) {
			newest = header.ModTime
		}
	}
}
