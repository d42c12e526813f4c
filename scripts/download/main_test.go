package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestDownloadInstallsOnlyWhatMatchesItsSum(t *testing.T) {
	program := []byte("#!/bin/sh\n")
	sum := fmt.Sprintf("%x", sha256.Sum256(program))
	site := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"bare": {Data: program}, "bare.sha256": {Data: []byte(sum)},
		"named": {Data: program}, "named.sha256": {Data: []byte(sum + "  named\n")},
		"altered": {Data: []byte("other")}, "altered.sha256": {Data: []byte(sum)},
		"blank": {Data: program}, "blank.sha256": {},
		"unsummed": {Data: program},
	}))
	defer site.Close()

	for name, refusal := range map[string]string{
		"bare": "", "named": "", "altered": "nothing was installed", "blank": "is empty", "unsummed": "404",
	} {
		t.Run(name, func(t *testing.T) {
			dest := filepath.Join(t.TempDir(), "program")
			err := download(t.Context(), site.URL+"/"+name, dest)
			if refusal != "" {
				if left, _ := os.ReadDir(filepath.Dir(dest)); err == nil || !strings.Contains(err.Error(), refusal) ||
					len(left) > 0 {
					t.Fatalf("got %v and left %v; want %q and nothing", err, left, refusal)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if info, err := os.Stat(dest); err != nil || info.Mode().Perm() != 0o755 || info.Size() != int64(len(program)) {
				t.Errorf("installed %v, %v", info, err)
			}
		})
	}
}
