package gitauth

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh/knownhosts"

	"furrow/internal/core/fault"
	"furrow/internal/core/source"
	"furrow/internal/testenv"
)

func git(env []string, stdin string, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Env = env
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func token(url, password string) source.Access {
	return source.Access{URL: url, Credentials: source.Credentials{Password: password}}
}

// git's own credential command decides here, so no server is asked.
func TestWhichPasswordAURLGets(t *testing.T) {
	home := t.TempDir()
	stored := filepath.Join(home, ".git-credentials")
	const workers = "https://me:worker@shared.example\n"
	testenv.Must(t, os.WriteFile(stored, []byte(workers), 0o600))
	env := []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=credential.helper", "GIT_CONFIG_VALUE_0=store",
	}
	grant, err := Open([]source.Access{
		token("https://git.example/acme/infra.git", `in $fra'"%s`+"\n"),
		token("https://git.example/acme/infra", "second"),
		token("https://git.example/acme/vpc", "vpc"),
		token("https://git.example/beta/app", "beta"),
		token("https://shared.example/acme/infra", "shared"),
		token("git@ssh.example:acme/infra.git", "ssh"),
		token("http://127.0.0.1:3000/acme/infra", "loopback"),
		token("http://plain.example/acme/infra", "plain"),
	}, env, t.TempDir())
	testenv.Must(t, err)
	env = append(env, grant.Env...)
	for url, want := range map[string]string{
		"https://git.example/acme/infra":       `in $fra'"%s`,
		"https://jo@git.example/acme/vpc.git":  "vpc",
		"https://git.example/acme/vpc-peering": `in $fra'"%s`,
		"https://git.example/beta/other":       "beta",
		"https://git.example/gamma/other":      `in $fra'"%s`,
		"https://shared.example/acme/infra":    "shared",
		"https://shared.example/acme/other":    "worker",
		"https://ssh.example/acme/other":       "ssh",
		"http://127.0.0.1:3000/acme/other":     "loopback",
		"http://127.0.0.1:3001/acme/infra":     "",
		"http://git.example/acme/infra":        "",
		"https://git.example:8443/acme/infra":  "",
		"https://sub.git.example/acme/infra":   "",
		"https://git.example.org/acme/infra":   "",
		"http://plain.example/acme/infra":      "",
	} {
		answer, _ := git(env, "url="+url+"\n", "credential", "fill")
		_, got, _ := strings.Cut(answer, "\npassword=")
		if strings.TrimSpace(got) != want {
			t.Errorf("%s gets %q, want %q", url, answer, want)
		}
		if want != "" {
			_, err := git(env, answer, "credential", "approve")
			testenv.Must(t, err)
		}
	}
	if now, _ := os.ReadFile(stored); string(now) != workers {
		t.Errorf("the worker's helper has stored %q", now)
	}
}

func TestEachRepositoryIsOpenedByItsOwnKey(t *testing.T) {
	env := []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GIT_SSH_COMMAND=ssh -F /dev/null -o BatchMode=yes",
	}
	dir := t.TempDir()
	_, err := git(env, "", "init", dir)
	testenv.Must(t, err)
	host, _ := testenv.NewSSHKey(t)
	first, firstKey := testenv.NewSSHKey(t)
	second, secondKey := testenv.NewSSHKey(t)
	addr := testenv.ServeGitOverSSH(t, host, map[string]testenv.SSHRepository{
		"acme/a": {Dir: dir, Key: first.PublicKey()}, "acme/b": {Dir: dir, Key: second.PublicKey()},
		"acme/sibling": {Dir: dir, Key: second.PublicKey()}, "acme/closed": {Dir: dir, Key: host.PublicKey()},
	})
	elsewhere := strings.Replace(addr, "127.0.0.1", "localhost", 1)
	hosts := knownhosts.Line([]string{addr, elsewhere}, host.PublicKey())
	temp, err := os.MkdirTemp("", "a b")
	testenv.Must(t, err)
	defer os.RemoveAll(temp)
	grant, err := Open([]source.Access{
		{URL: "ssh://git@" + addr + "/acme/a.git", Credentials: source.Credentials{SSHKey: firstKey, KnownHosts: hosts}},
		{URL: "https://127.0.0.1/acme/b", Credentials: source.Credentials{
			SSHKey: strings.ReplaceAll(secondKey, "\n", "\r\n"), KnownHosts: hosts,
		}},
	}, env, temp)
	testenv.Must(t, err)
	for repository, refusal := range map[string]string{
		addr + "/acme/a": "", addr + "/acme/b.git": "", addr + "/acme/sibling": "",
		addr + "/acme/closed": "Repository not found", elsewhere + "/acme/a": "Host key verification failed",
	} {
		output, err := git(append(env, grant.Env...), "", "ls-remote", "ssh://git@"+repository)
		if (err != nil) != (refusal != "") || !strings.Contains(output, refusal) {
			t.Errorf("%s: %v, %s; want %s", repository, err, output, cmp.Or(refusal, "success"))
		}
	}
	files, _ := filepath.Glob(temp + "/*")
	for _, file := range files {
		if content, _ := os.ReadFile(file); strings.Contains(string(content)+strings.Join(grant.Env, ""), "PRIVATE") {
			t.Errorf("a key is in %s, or in the environment", file)
		}
	}
	testenv.Must(t, grant.Close())
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}

	if err := Check(source.Credentials{SSHKey: "x"}); !fault.Is(err, fault.Invalid) {
		t.Errorf("a malformed key gives %v", err)
	}
}
