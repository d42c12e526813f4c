package source

import (
	"os"
	"path/filepath"
	"testing"

	"furrow/internal/core/fault"
)

func TestAnAddressCannotClimbOutOfAMirror(t *testing.T) {
	top := t.TempDir()
	for _, dir := range []string{"mirror/ours", "theirs"} {
		if err := os.MkdirAll(filepath.Join(top, dir), 0o755); err != nil {
			t.Fatal(err)
		}
		shell(t, filepath.Join(top, dir), "git init -q; commit one")
	}
	mirrored := func(path string) Request {
		return request(t, "git::https://git.example/"+path, "GIT_CONFIG_COUNT=1",
			"GIT_CONFIG_KEY_0=url.file://"+top+"/mirror/.insteadOf", "GIT_CONFIG_VALUE_0=https://git.example/")
	}
	wantContent(t, mirrored("ours"), "one")
	for _, path := range []string{"../theirs", "%2e%2e/theirs", "ours/..%2F../theirs"} {
		wantError(t, mirrored(path), fault.Invalid, "leads out of the worker's mirror")
	}
}
