package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/hashicorp/go-slug"

	"furrow/internal/core/fault"
	"furrow/internal/testenv"
)

var must = testenv.Must

func shell(t *testing.T, dir, script string) []byte {
	t.Helper()
	cmd := exec.Command("sh", "-ec", "umask 022\n"+script)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}, t.Output()
	output, err := cmd.Output()
	must(t, err)
	return output
}

func sampleTree(t *testing.T) string {
	dir := t.TempDir()
	shell(t, dir, `mkdir app base empty
		echo app >app/main.tf; echo base >base/main.tf; echo long >base/`+strings.Repeat("n", 150)+`
		echo run >app/run.sh; chmod 755 app/run.sh
		ln base/main.tf base/twin.tf; ln -s ../base app/base; ln -s nowhere app/stale`)
	return dir
}

// snapshot describes every entry below dir.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries := map[string]string{}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == dir {
			return err
		}
		description := info.Mode().String()
		if info.Mode().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			description += string(data)
		} else if !info.IsDir() {
			description, err = os.Readlink(path)
		}
		entries[path[len(dir)+1:]] = description
		return err
	}))
	return entries
}

func packed(t *testing.T, dir string, opts PackOptions) []byte {
	t.Helper()
	var out bytes.Buffer
	must(t, Pack(&out, dir, opts))
	return out.Bytes()
}

func unpacked(t *testing.T, data []byte, opts UnpackOptions) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "tree")
	must(t, Unpack(bytes.NewReader(data), dir, opts))
	return dir
}

func file(name string) tar.Header {
	return tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: 100}
}

func link(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
}

func hardLink(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
}

func tarOf(t testing.TB, headers ...tar.Header) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, h := range headers {
		must(t, w.WriteHeader(&h))
		_, err := w.Write(make([]byte, h.Size))
		must(t, err)
	}
	must(t, w.Close())
	return out.Bytes()
}

func gzipped(t testing.TB, data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	must(t, errors.Join(err, w.Close()))
	return out.Bytes()
}

func tgz(t testing.TB, headers ...tar.Header) []byte { return gzipped(t, tarOf(t, headers...)) }

func zipOf(t testing.TB, name string, mode fs.FileMode, content string) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	h := &zip.FileHeader{Name: name}
	if mode != 0 {
		h.SetMode(mode)
	}
	f, err := w.CreateHeader(h)
	must(t, err)
	_, err = io.WriteString(f, content)
	must(t, errors.Join(err, w.Close()))
	return out.Bytes()
}

func wantFault(t *testing.T, err error, code fault.Code, mention string) {
	t.Helper()
	if !fault.Is(err, code) || !strings.Contains(err.Error(), mention) {
		t.Errorf("got %v, want %s mentioning %s", err, code, mention)
	}
}

func TestEveryPackersTreeSurvives(t *testing.T) {
	script := func(s string) func(*testing.T, string) []byte {
		return func(t *testing.T, dir string) []byte { return shell(t, dir, s) }
	}
	for name, pack := range map[string]func(*testing.T, string) []byte{
		"Pack": func(t *testing.T, dir string) []byte { return packed(t, dir, PackOptions{}) },
		"go-slug": func(t *testing.T, dir string) []byte {
			var out bytes.Buffer
			_, err := slug.Pack(dir, &out, true)
			must(t, err)
			return out.Bytes()
		},
		"tar":          script("tar czf - ."),
		"pax":          script("tar --format=pax -czf - ."),
		"listed twice": script("tar czf - . ./base/main.tf app/run.sh"),
		"zero padding": script("tar czf - .; head -c 700 /dev/zero"),
		"zip":          script(`zip -qry "$HOME/a.zip" .; cat "$HOME/a.zip"`),
		"git archive": script(`rmdir empty; export GIT_DIR="$HOME/git" GIT_WORK_TREE=.; git init -q; git add .
			git -c user.name=t -c user.email=t@example.com commit -qm m; git -c tar.umask=022 archive --format=tar.gz HEAD`),
	} {
		t.Run(name, func(t *testing.T) {
			dir := sampleTree(t)
			data, err := Normalize(pack(t, dir), Limits{})
			must(t, err)
			if got, want := snapshot(t, unpacked(t, data, UnpackOptions{})), snapshot(t, dir); !maps.Equal(got, want) {
				t.Errorf("got  %q\nwant %q", got, want)
			}
		})
	}
}

func TestPackingIsDeterministic(t *testing.T) {
	a, b := sampleTree(t), sampleTree(t)
	shell(t, b, "touch -t 200101010000 app app/main.tf; mkfifo pipe; mkdir .git; touch .git/HEAD")
	skip := func(rel string, _ fs.DirEntry) bool { return rel == ".git" }
	if !bytes.Equal(packed(t, a, PackOptions{}), packed(t, b, PackOptions{Skip: skip})) {
		t.Error("equal trees gave different bytes")
	}

	files := map[string][]byte{}
	for i := range 20 {
		files[fmt.Sprintf("m/%d.tf", i)] = fmt.Append(nil, i)
	}
	var first, second bytes.Buffer
	must(t, errors.Join(PackFiles(&first, files), PackFiles(&second, files)))
	if Digest(first.Bytes()) != Digest(second.Bytes()) {
		t.Error("equal files gave different bytes")
	}
	if got := snapshot(t, unpacked(t, first.Bytes(), UnpackOptions{}))["m/7.tf"]; got != "-rw-r--r--7" {
		t.Errorf("m/7.tf is %q", got)
	}
	wantFault(t, PackFiles(io.Discard, map[string][]byte{"../x": nil}), fault.Invalid, `"../x"`)
}

func TestUnpackKeepsRealTimesOnly(t *testing.T) {
	then := time.Date(2020, 2, 3, 4, 5, 6, 0, time.UTC)
	dated := file("d/dated")
	dated.ModTime = then
	dir := unpacked(
		t, tgz(t, tar.Header{Typeflag: tar.TypeDir, Name: "d/", ModTime: then}, dated, file("d/undated")),
		UnpackOptions{},
	)
	for name, want := range map[string]int{"d": 0, "d/dated": 0, "d/undated": 1} {
		info, err := os.Stat(filepath.Join(dir, name))
		must(t, err)
		if info.ModTime().Compare(then) != want {
			t.Errorf("%s was modified at %v", name, info.ModTime())
		}
	}
}

func TestCheckAndUnpackRefuseAlike(t *testing.T) {
	good := tgz(t, file("a"), file("b"))
	badSum := slices.Clone(good)
	badSum[len(badSum)-6] ^= 1
	for name, tc := range map[string]struct {
		data    []byte
		limits  Limits
		mention string
	}{
		"empty":               {mention: "corrupt"},
		"not gzip":            {data: []byte("<html>not found</html>"), mention: "corrupt"},
		"not tar":             {data: gzipped(t, []byte("text")), mention: "corrupt"},
		"truncated gzip":      {data: good[:len(good)-3], mention: "corrupt"},
		"truncated tar":       {data: gzipped(t, tarOf(t, file("a"))[:550]), mention: "corrupt"},
		"checksum":            {data: badSum, mention: "checksum"},
		"trailing junk":       {data: append(slices.Clone(good), 'x'), mention: "corrupt"},
		"absolute":            {data: tgz(t, file("/furrow-test/x")), mention: `"/furrow-test/x"`},
		"parent":              {data: tgz(t, file("a/../../x")), mention: `"a/../../x"`},
		"long name":           {data: tgz(t, file(strings.Repeat("n", 256))), mention: "255 bytes"},
		"absolute link":       {data: tgz(t, link("l", "/furrow-test")), mention: `"l"`},
		"parent link":         {data: tgz(t, link("a/l", "../../x")), mention: `"a/l"`},
		"chain":               {data: tgz(t, link("l", "a/up/.."), link("a/up", "..")), mention: `"l"`},
		"link past a gap":     {data: tgz(t, link("l", "gap/../../x")), mention: `"l"`},
		"hard link to a link": {data: tgz(t, link("a/l", ".."), hardLink("h", "a/l")), mention: `"h"`},
		"hard link outside":   {data: tgz(t, hardLink("h", "../x")), mention: `"h"`},
		"through a link":      {data: tgz(t, link("l", "."), file("l/x")), mention: `through the link "l"`},
		"over a link":         {data: tgz(t, link("l", "x"), file("l")), mention: "both a link and a file"},
		"below a file":        {data: tgz(t, file("a"), file("a/b")), mention: `"a/b"`},
		"device":              {data: tgz(t, tar.Header{Typeflag: tar.TypeChar, Name: "tty"}), mention: `"tty"`},
		"packed":              {good, Limits{Packed: 20}, "20 bytes"},
		"unpacked":            {good, Limits{Unpacked: 199}, "199 bytes"},
		"hard links count":    {tgz(t, file("a"), hardLink("b", "a")), Limits{Unpacked: 199}, "199 bytes"},
		"endless padding":     {gzipped(t, make([]byte, 5<<20)), Limits{Unpacked: 1 << 10}, "1 KiB"},
		"implied entries":     {tgz(t, file("a/b/c")), Limits{Entries: 2}, "2 entries"},
	} {
		t.Run(name, func(t *testing.T) {
			code := fault.Invalid
			if tc.limits != (Limits{}) {
				code = fault.TooLarge
			}
			wantFault(t, Check(bytes.NewReader(tc.data), tc.limits), code, tc.mention)
			outer := t.TempDir()
			wantFault(
				t, Unpack(bytes.NewReader(tc.data), filepath.Join(outer, "tree"), UnpackOptions{Limits: tc.limits}),
				code, tc.mention,
			)
			if beside, _ := os.ReadDir(outer); len(beside) != 1 {
				t.Errorf("wrote outside: %v", beside)
			}
		})
	}
	must(t, Check(bytes.NewReader(good), Limits{Packed: int64(len(good)), Unpacked: 200, Entries: 2}))
	must(t, Check(bytes.NewReader(tgz(t, link("a", "b"), link("b", "a"))), Limits{}))
}

func TestBrokenReaderIsNotCorruption(t *testing.T) {
	broken := io.MultiReader(bytes.NewReader(tgz(t, file("a"))[:30]), iotest.ErrReader(io.ErrUnexpectedEOF))
	if err := Check(broken, Limits{}); !errors.Is(err, io.ErrUnexpectedEOF) || fault.CodeOf(err) != "" {
		t.Errorf("got %v, want the reader's own error", err)
	}
}

func TestOutsideLinksAreKeptButNeverFollowed(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	must(t, os.Symlink(outside, filepath.Join(dir, "cache")))
	wantFault(t, Pack(io.Discard, dir, PackOptions{}), fault.Invalid, `"cache"`)
	allow := UnpackOptions{OutsideLinks: true}
	if got := snapshot(t, unpacked(t, packed(t, dir, PackOptions{OutsideLinks: true}), allow))["cache"]; got != outside {
		t.Errorf("the link leads to %q", got)
	}

	wantFault(
		t, Unpack(bytes.NewReader(tgz(t, link("l", outside), file("l/x"))), t.TempDir(), allow), fault.Invalid,
		`"l/x"`,
	)
	wantFault(t, Unpack(bytes.NewReader(tgz(t, file("cache/x"))), dir, allow), fault.Invalid, `"cache"`)
	must(t, os.Symlink(filepath.Join(outside, "x"), filepath.Join(dir, "x")))
	must(t, Unpack(bytes.NewReader(tgz(t, file("x"))), dir, allow))
	if got := snapshot(t, outside); len(got) > 0 {
		t.Errorf("wrote outside: %q", got)
	}
}

func TestZip(t *testing.T) {
	data, err := Normalize(zipOf(t, `app\main.tf`, 0, "from Windows"), Limits{})
	must(t, err)
	if got := snapshot(t, unpacked(t, data, UnpackOptions{}))["app/main.tf"]; got != "-rw-r--r--from Windows" {
		t.Errorf("app/main.tf is %q", got)
	}
	good := zipOf(t, "a", 0o644, "content")
	for mention, data := range map[string][]byte{
		`"../x"`:   zipOf(t, `..\x`, 0, ""),
		`"l"`:      zipOf(t, "l", fs.ModeSymlink|0o777, "../x"),
		"checksum": bytes.Replace(good, []byte("content"), []byte("damaged"), 1),
		"corrupt":  good[:len(good)-5],
		"neither":  []byte("<html>"),
	} {
		_, err := Normalize(data, Limits{})
		wantFault(t, err, fault.Invalid, mention)
	}
	_, err = Normalize(good, Limits{Unpacked: 6})
	wantFault(t, err, fault.TooLarge, "6 bytes")
}

func FuzzUnpack(f *testing.F) {
	f.Add(tarOf(f, file("a/b"), link("l", "a/../a"), hardLink("h", "a/b")))
	f.Add(tarOf(f, link("l", "a/up/.."), link("a/up", "..")))
	f.Add(zipOf(f, "a/l", fs.ModeSymlink|0o777, ".."))
	f.Fuzz(func(t *testing.T, data []byte) {
		limits := Limits{Unpacked: 1 << 20, Entries: 100}
		if !bytes.HasPrefix(data, []byte("PK")) {
			data = gzipped(t, data)
		}
		data, err := Normalize(data, limits)
		if err != nil {
			if fault.CodeOf(err) == "" {
				t.Fatalf("not a refusal: %v", err)
			}
			return
		}
		dir, err := filepath.EvalSymlinks(unpacked(t, data, UnpackOptions{Limits: limits}))
		must(t, err)
		for name := range snapshot(t, dir) {
			if target, err := filepath.EvalSymlinks(filepath.Join(dir, name)); err == nil &&
				!strings.HasPrefix(target+"/", dir+"/") {
				t.Fatalf("%q leads to %q", name, target)
			}
		}
	})
}
