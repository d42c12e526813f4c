package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"furrow/internal/testenv"
)

// lab is a running server with its embedded worker, and a directory for the tests to run in.
type lab struct {
	options
	dir    string
	server *exec.Cmd
	exited chan struct{}
	url    *url.URL
	token  string
	// sink accepts webhooks. As a proxy it stands in for example.com too, which some tests name.
	sink *httptest.Server
}

func openLab(ctx context.Context, o options) (_ *lab, err error) {
	l := &lab{options: o, exited: make(chan struct{})}
	l.dir, err = os.MkdirTemp("", "furrow-conformance")
	if err != nil {
		return nil, err
	}
	l.sink = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	defer func() {
		if err != nil {
			l.close()
		}
	}()
	if err := os.Symlink(filepath.Join(o.module, "test-fixtures"), filepath.Join(l.dir, "test-fixtures")); err != nil {
		return nil, err
	}
	return l, l.start(ctx)
}

// environ holds nothing of the user's: no token, and no credential for GitHub or a cloud.
func (l *lab) environ(more ...string) []string {
	return append([]string{
		"PATH=" + testenv.BinDir() + ":/usr/bin:/bin", "HOME=" + filepath.Join(l.dir, "home"),
		"HTTP_PROXY=" + l.sink.URL, "HTTPS_PROXY=" + l.sink.URL, "CHECKPOINT_DISABLE=1",
	}, more...)
}

func (l *lab) start(ctx context.Context) error {
	log, err := os.Create(filepath.Join(l.dir, "server.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	data := filepath.Join(l.dir, "data")
	cmd := exec.Command(
		l.furrow, "server", "--data", data, "--listen", "127.0.0.1:0", "--workers", "4",
		"--allow-private-notifications",
	)
	cmd.Env = l.environ("FURROW_OFFLINE=true", "FURROW_GRACE=0s", "FURROW_WORK_ROOT="+filepath.Join(l.dir, "work"),
		"TF_CLI_CONFIG_FILE="+filepath.Join(testenv.Root(), ".tools", "mirror.tfrc"))
	cmd.Stdout = log
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("%w; run `make build`, or give -furrow", err)
	}
	l.server = cmd
	go func() {
		defer close(l.exited)
		_ = cmd.Wait() // Its log says why.
	}()
	for deadline := time.After(time.Minute); !strings.Contains(l.log(), "Furrow is serving"); {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		case <-l.exited:
			return fmt.Errorf("the server has ended:\n%s", l.log())
		case <-deadline:
			return fmt.Errorf("the server has not started:\n%s", l.log())
		}
	}
	env, err := os.ReadFile(filepath.Join(data, "env"))
	if err != nil {
		return err
	}
	exports := map[string]string{}
	for _, match := range regexp.MustCompile(`(?m)^export (\w+)='(.*)'$`).FindAllStringSubmatch(string(env), -1) {
		exports[match[1]] = match[2]
	}
	l.token = exports["FURROW_TOKEN"]
	l.url, err = url.Parse(exports["FURROW_URL"])
	if err != nil {
		return fmt.Errorf("read the server's URL: %w", err)
	}
	return nil
}

func (l *lab) log() string {
	text, _ := os.ReadFile(filepath.Join(l.dir, "server.log")) // It is only ever shown or searched.
	return string(text)
}

func (l *lab) close() {
	if l.server != nil {
		_ = l.server.Process.Signal(syscall.SIGTERM) // It may have ended already.
		<-l.exited
		for line := range strings.Lines(l.log()) {
			if l.verbose && (strings.Contains(line, "ERROR") || strings.Contains(line, "panic")) {
				fmt.Print("server: ", line)
			}
		}
	}
	l.sink.Close()
	_ = os.RemoveAll(l.dir) // It is temporary.
}

// run runs a test in a process of its own, since a panic or a timeout ends the process.
func (l *lab) run(ctx context.Context, t test) result {
	r := l.attempt(ctx, t, false)
	if r.verdict == skipped && strings.Contains(r.output, "ENABLE_TFE=0") {
		return l.attempt(ctx, t, true)
	}
	return r
}

// attempt presents the server as Terraform Enterprise or, if hosted, as HCP Terraform.
func (l *lab) attempt(ctx context.Context, t test, hosted bool) result {
	front := newFront(l.url)
	defer front.close()
	cmd := exec.CommandContext(ctx, l.tests, "-test.v", "-test.timeout", l.timeout.String(), "-test.run", "^"+t.name+"$")
	cmd.Dir = l.dir
	cmd.Env = l.environ(
		"TFE_ADDRESS="+front.server.URL, "TFE_TOKEN="+l.token, "TFC_RUN_TASK_URL="+l.sink.URL, "ENABLE_BETA=1",
		"ENABLE_TFE=1",
	)
	if hosted {
		cmd.Env = append(cmd.Env, "ENABLE_TFE=0", "TFE_ADMIN_PROVISION_LICENSES_TOKEN="+l.token)
	}
	began := time.Now()
	output, err := cmd.CombinedOutput()
	r := result{test: t, hosted: hosted, took: time.Since(began), output: string(output), verdict: failed}
	served, refusals := front.seen()
	r.refusals = refusals
	if err == nil {
		r.verdict = verdictOf(t.name, r.output, served)
	}
	return r
}
