package worktree

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// checkout runs a script in a new repository. Its command `commit` commits everything.
func checkout(t *testing.T, script string) Checkout {
	t.Helper()
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	c := Checkout{Dir: t.TempDir()}
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", `
		commit() { git add -A; git -c user.name=t -c user.email=t@example.com commit -qm change; }
		git init -q .
		`+script)
	cmd.Dir = c.Dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return c
}

// packed returns the mode and the content of each file.
func packed(t *testing.T, c Checkout) map[string]string {
	t.Helper()
	data, err := c.Pack(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	zipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for in := tar.NewReader(zipped); ; {
		h, err := in.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		content, _ := io.ReadAll(in)
		if err != nil {
			t.Fatal(err)
		}
		files[h.Name] += fmt.Sprintf("%o %s%s", h.Mode, content, h.Linkname)
	}
}

func TestPackHasWhatACommitWouldHave(t *testing.T) {
	for name, tc := range map[string]struct {
		script string
		want   map[string]string
	}{
		"edits, additions and deletions": {
			`printf a >kept; printf a >edited; printf a >deleted; printf '*.env' >.gitignore; commit
			printf b >edited; rm deleted; mkdir new; printf c >'new/a	b.tf'; printf secret >prod.env; ln -s kept link`,
			map[string]string{
				"kept": "644 a", "edited": "644 b", ".gitignore": "644 *.env", "new/a\tb.tf": "644 c", "link": "777 kept",
			},
		},
		"what a local run has left": {
			`printf a >main.tf; printf b >fixture.tfstate; commit
			mkdir .terraform; printf c >.terraform/provider; printf secret >terraform.tfstate`,
			map[string]string{"main.tf": "644 a", "fixture.tfstate": "644 b"},
		},
		"another umask": {
			`printf a >plain; printf b >script; chmod 660 plain; chmod 770 script; commit`,
			map[string]string{"plain": "644 a", "script": "755 b"},
		},
		"a disk without modes": {
			`printf a >plain; printf b >script; chmod +x script; commit
			git config core.fileMode false; chmod +x plain; chmod -x script`,
			map[string]string{"plain": "644 a", "script": "755 b"},
		},
		"line ends that git converts": {
			`printf 'a\n' >lf; printf 'b\r\n' >crlf; printf '*.bat text eol=crlf' >.gitattributes; echo c >x.bat; commit
			git config core.autocrlf true; rm lf x.bat; git checkout -q .; printf 'd\r\n' >new`,
			map[string]string{
				"lf": "644 a\n", "crlf": "644 b\r\n", "x.bat": "644 c\r\n", "new": "644 d\n",
				".gitattributes": "644 *.bat text eol=crlf",
			},
		},
		"line ends that it keeps": {`printf 'a\n' >f; commit; printf 'a\r\n' >f`, map[string]string{"f": "644 a\r\n"}},
		"files and directories that swap": {
			`printf a >x; mkdir y; printf b >y/f; commit; rm -r x y; mkdir x; printf c >x/f; printf d >y`,
			map[string]string{"x/f": "644 c", "y": "644 d"},
		},
		"a submodule": {
			`git init -q sub; (cd sub; printf a >f; commit); commit; printf b >sub/f`, map[string]string{"sub/f": "644 b"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got := packed(t, checkout(t, tc.script)); !maps.Equal(got, tc.want) {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestPackRefusesACheckoutWithHoles(t *testing.T) {
	for remedy, script := range map[string]string{
		"git sparse-checkout disable": `mkdir a b; touch a/f b/f; commit; git sparse-checkout set a`,
		"git submodule update":        `git init -q sub; (cd sub; touch f; commit); commit; rm -rf sub; mkdir sub`,
	} {
		if _, err := checkout(t, script).Pack(t.Context()); err == nil || !strings.Contains(err.Error(), remedy) {
			t.Errorf("got %v, want advice to run %s", err, remedy)
		}
	}
}

func TestContains(t *testing.T) {
	c := checkout(t, `touch a; commit; git tag old; touch b; commit; git tag newer; git checkout -q old; touch c; commit`)
	for commit, want := range map[string]bool{"old": true, "newer": false, strings.Repeat("1", 40): false} {
		if got := c.Contains(t.Context(), commit); got != want {
			t.Errorf("%s: got %t", commit, got)
		}
	}
}
