package checkout

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"furrow/internal/core/tree"
)

func TestUploadedCodeLeavesNothingOnDisk(t *testing.T) {
	r := newRig(t, DefaultLimit)
	files := map[string]string{"env/secret.tfvars": "password", "large": strings.Repeat("x", largestRemembered+1)}
	code := r.code(must(tree.FromFiles(files)))
	code.Uploaded = true
	job := func() (fetched int) {
		r.fetched = 0
		c := must(r.Take(t.Context(), code))
		for name, want := range files {
			if got := must(os.ReadFile(filepath.Join(restingPlace(c.home), name))); string(got) != want {
				t.Errorf("%s has other content", name)
			}
		}
		c.Return()
		for _, dir := range []string{r.options.WorkRoot, r.options.CacheDir} {
			if left, _ := os.ReadDir(dir); len(left) > 0 {
				t.Errorf("%s still holds %v", dir, left)
			}
		}
		return r.fetched
	}
	if got := job(); got != 4 {
		t.Errorf("the first job fetched %d objects, want two listings and two files", got)
	}
	if got := job(); got != 1 {
		t.Errorf("the second job fetched %d objects, want only the large file", got)
	}
	code.Org = "org-2"
	if got := job(); got != 4 {
		t.Errorf("another organization's job fetched %d objects, want all four", got)
	}
}
