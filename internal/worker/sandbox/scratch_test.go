package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// rig is a worker's files, all under /tmp, where a run's own would hide them.
type rig struct {
	*testing.T
	dir string
	env []string
}

// newRig makes files whose content is their last name.
func newRig(t *testing.T, names ...string) *rig {
	t.Helper()
	scene(t)
	dir, err := os.MkdirTemp("/tmp", "furrow-test-")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	r := &rig{T: t, dir: dir, env: []string{"PATH=/usr/bin:/bin", "HOME=" + dir + "/home"}}
	for _, name := range names {
		r.write(name, filepath.Base(name))
	}
	return r
}

func (r *rig) at(name string) string { return filepath.Join(r.dir, name) }

func (r *rig) write(name, content string) {
	r.Helper()
	must(r, os.MkdirAll(filepath.Dir(r.at(name)), 0o700))
	must(r, os.WriteFile(r.at(name), []byte(content+"\n"), 0o600))
}

func (r *rig) read(name string) string {
	content, _ := os.ReadFile(r.at(name))
	return strings.TrimSpace(string(content))
}

func (r *rig) equal(got, want string) {
	r.Helper()
	if got != want {
		r.Errorf("got  %s\nwant %s", got, want)
	}
}

func (r *rig) policy(o Options, env ...string) *Policy {
	r.Helper()
	r.env = append(r.env, env...)
	getenv := func(name string) (value string) {
		for _, entry := range r.env {
			if rest, ok := strings.CutPrefix(entry, name+"="); ok {
				value = rest
			}
		}
		return value
	}
	o.Private = append(o.Private, r.at("work"))
	p, err := NewPolicy(o, nil, r.env, getenv)
	must(r, err)
	return p
}

func (r *rig) scratch(p *Policy, name string) *Scratch {
	r.Helper()
	must(r, os.MkdirAll(r.at("work/"+name), 0o700))
	return p.Scratch(r.at("work/"+name), true)
}

func (r *rig) command(s *Scratch, script string) *exec.Cmd {
	const can = `can() { if (eval "$1") >/dev/null 2>&1; then echo yes; else echo no; fi; }; `
	cmd := exec.Command("/bin/sh", "-c", can+"R="+r.dir+"; "+script)
	cmd.Dir, cmd.Env = s.dir, r.env
	return cmd
}

// sh returns the words that a confined script prints. $R is the rig's directory, and `can` tries a command.
func (r *rig) sh(s *Scratch, script string) string {
	r.Helper()
	var output bytes.Buffer
	cmd := r.command(s, script)
	cmd.Stdout, cmd.Stderr = &output, &output
	must(r, s.Box().Start(cmd))
	if err := cmd.Wait(); err != nil {
		r.Fatalf("%v: %s", err, &output)
	}
	return strings.Join(strings.Fields(output.String()), " ")
}

func listen(t *testing.T, path string) {
	t.Helper()
	l, err := net.Listen("unix", path)
	must(t, err)
	t.Cleanup(func() { l.Close() })
}

func TestScratchGivesEachRunItsOwnTmpOrSaysWhyNot(t *testing.T) {
	r := newRig(t)
	p := r.policy(Options{})
	a, b := r.scratch(p, "a"), r.scratch(p, "b")
	file := r.dir + ".file"
	wrote := r.sh(a, `echo x > $TMPDIR/t; echo x > ~/h; can "echo x > $R.file"`)
	if _, err := os.Stat(file); err == nil {
		t.Error("the run wrote the worker's /tmp")
	}
	r.equal(r.sh(b, `can "cat $TMPDIR/t"; can "cat ~/h"; can "cat $R.file"; can "cat $R/work/a/home/h"`), "no no no no")
	r.equal(r.sh(a, `cat $TMPDIR/t ~/h`), "x x")
	if !p.Mounts.Usable() {
		r.equal(wrote, "no")
		if hint := a.Box().Hint(); !strings.Contains(hint, "no /tmp of their own, because the worker") {
			t.Errorf("the hint is %q", hint)
		}
		return
	}
	r.equal(r.sh(a, `cat $R.file /tmp/t; id -u; id -g`), fmt.Sprintf("x x %d %d", os.Geteuid(), os.Getegid()))
	r.equal(a.Box().Outside(file), r.at("work/a/tmp/"+filepath.Base(file)))
	r.equal(a.Box().Hint(), Hint)
}

func TestScratchLeavesTmpSharedIfTheOperatorSharesIt(t *testing.T) {
	r := newRig(t, "open/file")
	s := r.scratch(r.policy(Options{Write: []string{"/tmp"}}), "s")
	r.equal(r.sh(s, `echo changed > $R/open/file; can "test /tmp -ef $TMPDIR"`), "no")
	r.equal(r.read("open/file"), "changed")
	r.equal(s.Box().Hint(), Hint)
}

func TestScratchKeepsWhatIsInTmpAsReachableAsItWas(t *testing.T) {
	r := newRig(
		t, "named", "unnamed", "read/file", "read/inner/file", "split/data/key", "split/beside/file", "real/linked",
		"real/dir/file",
	)
	must(
		t,
		errors.Join(
			os.Symlink("real", r.at("link")), os.Symlink(r.at("link/dir"), r.dir+".link"),
			os.Symlink("beside", r.at("split/alias")),
		),
	)
	defer os.Remove(r.dir + ".link")
	must(t, os.WriteFile(r.dir+".top", []byte("top\n"), 0o600))
	defer os.Remove(r.dir + ".top")
	listen(t, r.at("agent"))
	options := Options{
		Read:    []string{r.at("read")},
		Write:   []string{r.at("read/inner"), r.at("split"), r.dir + ".link"},
		Private: []string{r.at("split/data")},
	}
	s := r.scratch(
		r.policy(
			options, "AWS_CONFIG_FILE="+r.at("named"), "KUBECONFIG="+r.at("link/linked")+":"+r.dir+".top",
			"SSH_AUTH_SOCK="+r.at("agent"),
		),
		"s",
	)
	for script, want := range map[string]string{
		`cat $R/named $R/link/linked $R.top $R/read/file $R/split/alias/file`:                   "named linked top file file",
		`perl -MIO::Socket::UNIX -e 'print "in" if IO::Socket::UNIX->new($ENV{SSH_AUTH_SOCK})'`: "in",
		`echo 1 > $R/read/inner/new; echo 2 > $R/split/beside/new; echo 3 > $R.link/new`:        "",
		`can "cat $R/unnamed"; can "cat $R/split/data/key"`:                                     "no no",
		`can "echo x >> $R/named"; can "echo x >> $R.top"; can "touch $R/read/new"`:             "no no no",
		`can "rm $R/read/file"; can "touch $R/split/new"; can "touch $R/new"`:                   "no no no",
		`pwd -P`: s.dir,
	} {
		r.equal(r.sh(s, script), want)
	}
	r.equal(r.read("read/inner/new")+r.read("split/beside/new")+r.read("real/dir/new"), "123")
	must(t, s.Reset())
	r.equal(r.sh(s, `cat $R.top $R.link/new`), "top 3")
}

func TestScratchHomeHasCredentialsThatToolsCanWriteBeside(t *testing.T) {
	r := newRig(
		t, "home/.aws/credentials", "home/.aws/sso/cache/token", "home/.kube/config",
		"home/.config/helm/repositories.yaml", "home/.azure/logs/old",
		"home/.ssh/key", "home/.ssh/furrow.key", "home/.config/furrow/credentials.json", "home/notes",
		"home/bin/tool",
		"home/.oci/shared/file",
		"home/.terraform.d/plugins/p", "home/.terraform.d/credentials.tfrc.json", "dotfiles/gitconfig",
		"gcloud/access_tokens.db",
	)
	must(
		t,
		errors.Join(
			os.Symlink(r.at("dotfiles/gitconfig"), r.at("home/.gitconfig")),
			os.Symlink("../notes", r.at("home/.aws/escape")),
		),
	)
	options := Options{Read: []string{r.at("home/bin")}, Write: []string{r.at("home/.oci/shared")}}
	options.Private = append(options.Private, r.at("home/.ssh/furrow.key"))
	s := r.scratch(r.policy(options, "CLOUDSDK_CONFIG="+r.at("gcloud")), "s")
	r.equal(r.sh(s, `cd; cat .aws/credentials .aws/sso/cache/token .kube/config .config/helm/* .ssh/key .gitconfig `+
		`bin/tool .terraform.d/plugins/p $CLOUDSDK_CONFIG/*`),
		"credentials token config repositories.yaml key gitconfig tool p access_tokens.db")
	r.equal(r.sh(s, `cd; for f in notes .aws/escape .ssh/furrow.key .config/furrow/* `+
		`.terraform.d/credentials.tfrc.json .azure/logs/old; do can "cat $f"; done; can "touch bin/new"`),
		"no no no no no no no")

	r.sh(s,
		`set -e; cd; for f in .aws/sso/cache/token .aws/sso/cache/new .gitconfig .oci/shared/file `+
			`$CLOUDSDK_CONFIG/access_tokens.db; do echo mine > $f; done
		mkdir -p .kube/cache .cache/tool .config/gh; touch .kube/cache/token .cache/tool/f .config/gh/hosts.yml kept; `+
			`rm .ssh/key`)
	for name, want := range map[string]string{
		"home/.aws/sso/cache/token": "token",
		"home/.aws/sso/cache/new":   "",
		"home/.gitconfig":           "gitconfig",
		"home/.ssh/key":             "key",
		"gcloud/access_tokens.db":   "access_tokens.db",
		"home/.oci/shared/file":     "mine",
	} {
		r.equal(r.read(name), want)
	}

	var travels []string
	must(t, fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !s.Withholds(name) {
			travels = append(travels, name)
		}
		return err
	}))
	r.equal(strings.Join(travels, " "), "home/.cache/tool/f home/kept")

	r.write("home/.aws/credentials", "renewed")
	r.write("home/.aws/sso/cache/token", "renewed")
	r.write("home/.netrc", "added")
	must(t, os.Remove(r.at("home/.kube/config")))
	r.equal(
		r.sh(s, `cd; cat .aws/credentials .aws/sso/cache/token .netrc; can "cat .kube/config"; can "cat .ssh/key"`),
		"renewed mine added no no",
	)

	r.sh(s, `touch $TMPDIR/left`)
	must(t, s.Reset())
	r.equal(
		r.sh(s, `cd; cat .aws/sso/cache/* .ssh/key; can "cat kept"; can "ls .cache/tool"; can "cat $TMPDIR/left"`),
		"renewed key no no no",
	)
	r.equal(r.read("home/.oci/shared/file"), "mine")
}

func TestScratchHomeFollowsTheOperatorsAndTheRunsWishes(t *testing.T) {
	r := newRig(t, "home/notes", "home/.cache/old", "home/.aws/config")
	readable := r.scratch(r.policy(Options{Read: []string{r.at("home")}}), "readable")
	r.equal(
		r.sh(readable, `cat ~/notes ~/.cache/old; can "mkdir ~/.cache/new ~/.aws/new"; can "echo x > ~/notes"`),
		"notes old yes no",
	)
	must(t, readable.LeaveHome())
	r.equal(r.sh(readable, `echo $HOME; can "mkdir -p \$XDG_CACHE_HOME/helm"`), r.at("home")+" yes")
	r.equal(r.sh(r.scratch(r.policy(Options{Write: []string{r.at("home")}}), "shared"), `echo $HOME`), r.at("home"))

	s := r.scratch(r.policy(Options{}), "chosen")
	r.env = append(r.env, "HOME=/chosen")
	r.equal(r.sh(s, `echo $HOME`), "/chosen")

	r.env = r.env[:1]
	r.equal(r.sh(r.scratch(r.policy(Options{}), "homeless"), `can "touch \$HOME/file"`), "yes")
}

func TestScratchProgramsStartAndEndAsAnyOther(t *testing.T) {
	r := newRig(t)
	s := r.scratch(r.policy(Options{}), "s")
	must(t, Guard())

	input, feed, err := os.Pipe()
	must(t, err)
	defer input.Close()
	var output bytes.Buffer
	cmd := r.command(s,
		`read line <&3; echo $$ $PPID $line; can "kill -0 $WITNESS"; can "true <&4"; can "true <&5"; exit 7`)
	cmd.Stdout, cmd.ExtraFiles = &output, []*os.File{input}
	witness := 0
	release, err := s.Box().StartWatching(cmd, func(pid int) string {
		witness = pid
		return "WITNESS=" + strconv.Itoa(pid)
	})
	must(t, err)
	_, err = feed.WriteString("fed\n")
	must(t, errors.Join(err, feed.Close()))
	r.equal(fmt.Sprint(cmd.Wait()), "exit status 7")
	r.equal(
		strings.Join(strings.Fields(output.String()), " "),
		fmt.Sprintf("%d %d fed yes no no", cmd.Process.Pid, os.Getpid()),
	)
	must(t, syscall.Kill(witness, 0))
	release()
	r.equal(fmt.Sprint(syscall.Kill(witness, 0)), "no such process")

	cmd = exec.Command("/bin/sleep", "600")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, s.Box().Start(cmd))
	must(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM))
	r.equal(fmt.Sprint(cmd.Wait()), "signal: terminated")

	if err := s.Box().Start(exec.Command("/usr/no-such-program")); err == nil ||
		!strings.Contains(err.Error(), "no such file") {
		t.Errorf("a missing program gave %v", err)
	}
}
