package source

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"furrow/internal/archive"
	"furrow/internal/core/tree"
	"furrow/internal/testenv"
)

var histories = flag.Int("histories", 3, "how many random histories to compare with plain clones")

// fakeServer keeps the files of the last tree, and asks only for others, as the real one does.
type fakeServer struct {
	files  map[tree.Digest]bool
	opened []string
}

func (s *fakeServer) store(_ context.Context, t tree.Tree) error {
	files := map[tree.Digest]bool{}
	s.opened = nil
	err := t.Walk(func(name string, e tree.Entry) error {
		known := s.files[e.Digest] || files[e.Digest]
		files[e.Digest] = true
		if !e.Kind.IsFile() || known {
			return nil
		}
		s.opened = append(s.opened, name)
		content, err := t.Objects.Open(e.Digest)
		if err != nil {
			return err
		}
		defer content.Close()
		if sum, size, err := tree.SumOf(content); err != nil || sum != e.Digest || size != e.Size {
			return errors.Join(err, fmt.Errorf("%q does not have the content that its entry names", name))
		}
		return nil
	})
	if err == nil {
		s.files = files
	}
	return err
}

// history makes random commits with git fast-import, which stores bytes as they are given, whatever the attributes.
type history struct {
	*rand.Rand
	t   *testing.T
	dir string
	lfs bool
	// libs are the commits of the repository that submodules name.
	libs []string
	// files has each path of the branch's tip, with its mode and its content or commit.
	files map[string]committed
	// earlier are the states that a force-push may return to.
	earlier []map[string]committed
}

type committed struct{ mode, content string }

func pick[T any](h *history, options ...T) T { return options[h.IntN(len(options))] }

func (h *history) directory() string {
	return pick(h, "", "", "a", "a", "a/b", "a/b/c", "d e", "a.txt")
}

func (h *history) put(name string, c committed) {
	maps.DeleteFunc(h.files, func(other string, _ committed) bool {
		return strings.HasPrefix(other, name+"/") || strings.HasPrefix(name, other+"/")
	})
	h.files[name] = c
}

func (h *history) change() {
	name := path.Join(h.directory(), pick(h, "a", "b", "a.txt", "é*.txt", "new\nline", "-x.tf", ":(top)y.tf", "z.ps1"))
	text := fmt.Sprint(pick(h, "one\ntwo\n", "one\r\ntwo\r\n", "mixed\r\n\n", "$Id$ $Format:%H$\n", "\x00\n"), h.IntN(9))
	switch roll := h.IntN(20); {
	case roll < 5 && len(h.files) > 0:
		delete(h.files, pick(h, slices.Sorted(maps.Keys(h.files))...))
	case roll < 7:
		h.put(name, committed{"120000", pick(h, "a", "nowhere", ".", "a/b", "b/../a", "a", "b", "..")})
	case roll < 9:
		h.put(path.Join(h.directory(), ".gitattributes"), committed{"100644", pick(h,
			"*.txt text eol=crlf\n", "* text=auto eol=crlf\n", "\ufeff*.txt eol=crlf\n", "* ident\n", "*.txt -text\n",
			"*.ps1 working-tree-encoding=UTF-16LE-BOM eol=crlf\n", "* export-subst export-ignore\n", "b/** ident eol=crlf\n",
		)})
	case roll < 11:
		h.put(pick(h, "lib", "a/l*b"), committed{"160000", pick(h, h.libs...)})
	case roll < 14 && h.lfs:
		content := "large " + text
		id := tree.Sum([]byte(content)).String()
		file := filepath.Join(h.dir, ".git/lfs/objects", id[:2], id[2:4], id)
		must(h.t, os.MkdirAll(filepath.Dir(file), 0o755))
		must(h.t, os.WriteFile(file, []byte(content), 0o644))
		pointer := fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", id, len(content))
		h.put("large/"+pick(h, "a.bin", "a b.bin", "a,b.bin", "[é].bin", "d/a.bin"),
			committed{pick(h, "100644", "100755"), pointer})
		h.put("large/.gitattributes", committed{"100644", "*.bin filter=lfs -text\n"})
	default:
		h.put(name, committed{pick(h, "100644", "100644", "100755"), text})
	}
}

// push makes a commit, which now and then replaces the branch's history.
func (h *history) push(first bool) {
	stream := bytes.NewBufferString("commit refs/heads/trunk\ncommitter t <t@example.com> 1 +0000\ndata 0\n")
	if !first && h.IntN(8) == 0 {
		h.files = maps.Clone(pick(h, h.earlier...))
	} else if !first {
		stream.WriteString("from refs/heads/trunk^0\n")
	}
	for range 1 + h.IntN(4) {
		h.change()
	}
	if h.lfs {
		h.put("large/.gitattributes", committed{"100644", "*.bin filter=lfs -text\n"})
	}
	h.put(submodulesFile, committed{"100644",
		"[submodule \"one\"]\npath = lib\nurl = ../lib\n[submodule \"two\"]\npath = a/l*b\nurl = ../lib\n"})
	h.earlier = append(h.earlier, maps.Clone(h.files))
	files := maps.Clone(h.files)
	if h.IntN(25) == 0 {
		files[pick(h, ".git/config", "x/.GIT/y", "../out")] = committed{"100644", "refused"}
	}
	stream.WriteString("deleteall\n")
	for name, c := range files {
		if c.mode == "160000" {
			fmt.Fprintf(stream, "M %s %s %s\n", c.mode, c.content, strconv.Quote(name))
		} else {
			fmt.Fprintf(stream, "M %s inline %s\ndata %d\n%s\n", c.mode, strconv.Quote(name), len(c.content), c.content)
		}
	}
	cmd := exec.Command("git", "-C", h.dir, "fast-import", "--quiet", "--force")
	cmd.Stdin = stream
	if output, err := cmd.CombinedOutput(); err != nil {
		h.t.Fatalf("%v: %s", err, output)
	}
}

// clone returns the tree of a plain clone, or the reason why git or an archive refuses it.
func (h *history) clone() (tree.Tree, error) {
	dir := h.t.TempDir()
	cmd := exec.Command("git", "-c", "filter.lfs.process=git-lfs filter-process", "-c", "filter.lfs.required=true",
		"clone", "--quiet", "--recurse-submodules", "file://"+h.dir, dir)
	cmd.Env = []string{toolsPath(), "HOME=" + h.t.TempDir(), "GIT_ALLOW_PROTOCOL=file"}
	if output, err := cmd.CombinedOutput(); err != nil {
		return tree.Tree{}, fmt.Errorf("%w: %s", err, output)
	}
	skip := func(_ string, d fs.DirEntry) bool { return d.Name() == ".git" }
	var packed bytes.Buffer
	if err := archive.Pack(&packed, dir, archive.PackOptions{Skip: skip}); err != nil {
		return tree.Tree{}, err
	}
	return archive.Split(&packed, archive.Limits{}, func(content io.Reader, _ int64) (tree.Digest, error) {
		digest, _, err := tree.SumOf(content)
		return digest, err
	})
}

func TestFetchesGiveWhatPlainClonesGive(t *testing.T) {
	testenv.Program(t, "git-lfs")
	top := t.TempDir()
	libs := strings.Fields(shell(t, top, `git init -q lib; cd lib; echo '* eol=crlf' >.gitattributes
		mkdir d; touch d/gone; commit one; rm -r d; commit two; git rev-parse HEAD HEAD~`))
	for seed := range *histories {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			h := &history{
				Rand: rand.New(rand.NewPCG(uint64(seed), 18)), t: t, dir: filepath.Join(top, strconv.Itoa(seed)),
				lfs: seed%3 == 2, libs: libs, files: map[string]committed{},
			}
			shell(t, top, "git init -q "+h.dir)
			var server fakeServer
			var got tree.Tree
			req := request(t, "git::file://"+h.dir, toolsPath())
			req.Store = func(ctx context.Context, fetched tree.Tree) error {
				got = fetched
				return server.store(ctx, fetched)
			}
			for step := range 10 {
				h.push(step == 0)
				if h.IntN(6) == 0 {
					server.files = nil
				}
				trace := tempFile(t, "")
				req.Env = append(req.Env, "GIT_TRACE="+trace)
				want, refusal := h.clone()
				_, err := Fetch(t.Context(), req)
				if (err == nil) != (refusal == nil) {
					t.Fatalf("commit %d: the fetch says %v, and a clone %v", step, err, refusal)
				}
				if err != nil {
					continue
				}
				if differences, err := tree.Diff(want, got); err != nil || want.Root != got.Root {
					t.Fatalf("commit %d differs from a clone: %+v, %v", step, differences, err)
				}
				// A second attempt, with an empty cache, would hide a fault in the first.
				if ran, _ := os.ReadFile(trace); bytes.Count(ran, []byte("git fetch --quiet --no-tags")) != 1 {
					t.Fatalf("commit %d was fetched twice:\n%s", step, ran)
				}
			}
		})
	}
}
