//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"furrow/internal/testenv"
)

const bucketName = "state"

// bucket is where the modules with a gcs backend of their own keep state. It never fails.
type bucket struct {
	service
	testenv.GCS
}

func (c *cluster) startBucket(ctx context.Context) error {
	address := c.address(1 + serverCount)
	host, port, _ := net.SplitHostPort(address)
	c.bucket.URL = "http://" + address
	err := c.supervise(&c.bucket.service, "bucket", func() *exec.Cmd {
		cmd := exec.Command(
			filepath.Join(testenv.BinDir(), "fake-gcs-server"), "-scheme", "http", "-host", host, "-port", port,
			"-backend", "memory", "-public-host", address, "-external-url", c.bucket.URL, "-log-level", "error",
		)
		cmd.Env = []string{"HOME=" + c.dir}
		return cmd
	})
	if err != nil {
		return err
	}
	return await(ctx, func() bool {
		_, err := c.bucket.call(ctx, http.MethodPost, "/storage/v1/b", []byte(`{"name":"`+bucketName+`"}`))
		return err == nil
	})
}

// call returns nothing for an object that is not there.
func (b *bucket) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, b.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("build the request to the bucket: %w", err)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusNotFound {
		return nil, nil
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s", method, path, resp.Status)
	}
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, fmt.Errorf("read the answer to %s %s: %w", method, path, err)
	}
	return answer, nil
}

func objectPath(key string) string {
	return "/storage/v1/b/" + bucketName + "/o/" + url.PathEscape(key)
}

func (b *bucket) read(ctx context.Context, key string) ([]byte, error) {
	return b.call(ctx, http.MethodGet, objectPath(key)+"?alt=media", nil)
}

func (b *bucket) write(ctx context.Context, key string, data []byte) error {
	_, err := b.call(
		ctx, http.MethodPost, "/upload/storage/v1/b/"+bucketName+"/o?uploadType=media&name="+url.QueryEscape(key),
		data,
	)
	return err
}

func backendBlock(prefix string) string {
	return fmt.Sprintf("terraform {\n  backend \"gcs\" {\n    bucket = %q\n    prefix = %q\n  }\n}\n", bucketName, prefix)
}

func (t *team) stateKey() string { return t.owner() + "/default.tfstate" }

// seenLock is a lock in the bucket, with the engines that were running when it was first seen.
type seenLock struct {
	content []byte
	holders []descendant
	// looked is when the bucket was last asked.
	looked time.Time
}

// freeStaleLock does what `force-unlock` does, for a lock that has outlived every engine that may have taken it.
func (t *team) freeStaleLock(ctx context.Context) error {
	if time.Since(t.lock.looked) < leaseTime {
		return nil
	}
	t.lock.looked = time.Now()
	key := t.owner() + "/default.tflock"
	// The engines are listed first, since one that ends in between takes its lock away.
	held := t.lock.content != nil && slices.ContainsFunc(t.engines(), func(d descendant) bool {
		return slices.Contains(t.lock.holders, d)
	})
	content, err := t.bucket.read(ctx, key)
	switch {
	case err != nil || content == nil:
		t.lock.content = nil
	case !bytes.Equal(content, t.lock.content):
		t.lock.content, t.lock.holders = content, t.engines()
	case !held:
		t.log.Println(t.owner(), "force-unlock")
		t.counts.add("Recovery", "locks in the bucket freed by hand")
		_, err = t.bucket.call(ctx, http.MethodDelete, objectPath(key), nil)
	}
	return err
}
