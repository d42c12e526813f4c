// Download fetches a program, checks it against the SHA-256 sum at URL.sha256, and installs it.
// It lets scripts/tools.sh start on a machine that has Go but no curl.
//
//	go run ./scripts/download URL DEST
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	maxProgram  = 256 << 20
	maxChecksum = 4 << 10
	timeLimit   = 10 * time.Minute
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: download URL DEST")
		os.Exit(2)
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	err := download(ctx, os.Args[1], os.Args[2])
	cancel()
	if err != nil {
		fmt.Fprintln(os.Stderr, "download:", err)
		os.Exit(1)
	}
}

func download(ctx context.Context, url, dest string) error {
	checksum, err := get(ctx, url+".sha256", maxChecksum)
	if err != nil {
		return err
	}
	// The sum may be followed by the file's name.
	fields := strings.Fields(string(checksum))
	if len(fields) == 0 {
		return fmt.Errorf("%s.sha256 is empty", url)
	}
	program, err := get(ctx, url, maxProgram)
	if err != nil {
		return err
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(program)); !strings.EqualFold(sum, fields[0]) {
		return fmt.Errorf("%s has the SHA-256 sum %s, but %.64q was published; nothing was installed", url, sum, fields[0])
	}
	return install(program, dest)
}

func get(ctx context.Context, url string, limit int64) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, fmt.Errorf("build the request: %w", err)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", url, resp.Status)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", url, err)
	}
	if int64(len(body)) > limit {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", url, limit)
	}
	return body, nil
}

// install renames the program into place, so that dest is never a part of it.
func install(program []byte, dest string) error {
	file, err := os.CreateTemp(filepath.Dir(dest), ".download-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(program)
	if err := errors.Join(err, file.Chmod(0o755), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), dest)
}
