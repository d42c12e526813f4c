//go:build unix

package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"furrow/examples"
	"furrow/internal/cli"
	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
)

// Command returns `furrow demo`.
func Command() *cobra.Command {
	var aws, pullRequest bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Start a throwaway server, and converge an example on it",
		Long: `Start a server in a temporary directory, converge an example on it, and suggest what to
try next. Ctrl-C destroys everything on that server, stops it and removes the directory.

It needs no checkout. It downloads tofu unless one is on PATH, and the example's providers
unless TF_CLI_CONFIG_FILE names a mirror.`,
		Example: `  furrow demo
  furrow demo --aws
  furrow demo --pull-request`,
		Args: console.Takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case aws:
				return runDemo(cmd, (*demo).prepareAWS, demoEnviron(os.Environ(), true))
			case pullRequest:
				return runDemo(cmd, (*demo).preparePullRequest, demoEnviron(os.Environ(), false))
			}
			return runDemo(cmd, (*demo).prepareSite, demoEnviron(os.Environ(), false))
		},
	}
	cmd.Flags().BoolVar(&aws, "aws", false, "use S3 for source, state and resources, on a moto_server from PATH")
	cmd.Flags().BoolVar(&pullRequest, "pull-request", false, "preview a pull request, on a gitea from PATH")
	cmd.MarkFlagsMutuallyExclusive("aws", "pull-request")
	return cmd
}

// demo is one run of `furrow demo`. All that it makes is in dir.
type demo struct {
	cmd *cobra.Command
	// client is nil until the server has started.
	client *protocol.Client
	dir    string
	// env is the environment of the programs that it starts.
	env []string
	// service is moto or Gitea, if the example needs one.
	server, service *demoChild
	// stacks are the example's. Their resources are in dir or in moto, so they end with the demo.
	stacks []string
}

// demoExample is an example that is ready to be applied.
type demoExample struct {
	file string
	tips []demoTip
	// afterApply, if set, goes on once the file has been applied.
	afterApply func(context.Context) error
}

// preparation makes one of the examples ready.
type preparation func(*demo, context.Context) (demoExample, error)

// demoTip is something to try. Its purpose is no shell comment, which zsh would take for arguments.
type demoTip struct {
	purpose  string
	commands []string
}

func runDemo(cmd *cobra.Command, prepare preparation, env []string) error {
	// A closed terminal or pipe must lead to the clean-up too, since the children would outlive it.
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()
	dir, err := os.MkdirTemp("", "furrow-demo-")
	if err != nil {
		return err
	}
	d := &demo{cmd: cmd, dir: dir, env: env}
	d.dir, err = filepath.Abs(dir)
	if err != nil {
		return errors.Join(err, os.Remove(dir))
	}
	if err = d.run(ctx, prepare); ctx.Err() != nil {
		err = nil
	}
	if cleanUp := d.cleanUp(context.WithoutCancel(ctx)); cleanUp != nil {
		// An exit status alone would hide the message.
		if _, said := errors.AsType[console.ExitStatus](err); said {
			return cleanUp
		}
		return errors.Join(err, cleanUp)
	}
	return err
}

func (d *demo) say(format string, args ...any) { console.Say(d.cmd.OutOrStdout(), format, args...) }

func (d *demo) note(format string, args ...any) { console.Say(d.cmd.ErrOrStderr(), format, args...) }

func (d *demo) driver() cli.Driver { return cli.NewDriver(d.cmd, d.client) }

func (d *demo) path(elements ...string) string {
	return filepath.Join(append([]string{d.dir}, elements...)...)
}

func (d *demo) run(ctx context.Context, prepare preparation) error {
	if err := d.chooseEngine(); err != nil {
		return err
	}
	example, err := prepare(d, ctx)
	if err != nil {
		return err
	}
	if err := d.copyExample("cli"); err != nil {
		return err
	}
	if err := d.startServer(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		<-d.server.exited
		cancel()
	}()

	d.say("Furrow is running at %s, with its data in %s.\n", d.client.URL, d.dir)
	link, err := d.client.CreateSignInLink(ctx, protocol.LinkRequest{})
	if err != nil {
		return err
	}
	d.say("%s", cli.LinkGreeting(d.client.URL, link))
	d.say("$ furrow apply -f %s --wait", console.ShellWord(example.file))
	err = d.driver().ApplyAndWait(ctx, example.file)
	if errors.Is(err, console.ExitFailed) {
		d.note("\n%s", demoDownloadAdvice)
	}
	if err == nil {
		err = d.writeEnvFile() // Now with the tofu that was downloaded.
	}
	if err == nil && example.afterApply != nil {
		err = example.afterApply(ctx)
	}
	if err == nil {
		d.printTips(example)
		err = d.driver().WatchStacks(ctx, d.stacks)
	}
	if d.server.gone() {
		return d.server.failure()
	}
	return err
}

const demoDownloadAdvice = "If a download failed, put tofu on PATH or set FURROW_TOFU_MIRROR, " +
	"and name a mirror of providers in TF_CLI_CONFIG_FILE."

func (d *demo) chooseEngine() error {
	_, missing := exec.LookPath("tofu")
	offline, _ := strconv.ParseBool(os.Getenv("FURROW_OFFLINE")) // The server refuses any other value.
	switch {
	case missing != nil && offline:
		return fault.New(fault.Invalid,
			"there is no tofu on PATH, and FURROW_OFFLINE forbids a download; install OpenTofu, or unset that")
	case missing != nil:
		d.say("There is no tofu on PATH, so the first run downloads one, and checks its signature.")
	case os.Getenv("FURROW_OFFLINE") == "":
		// The tofu at hand will do; looking for a newer one would only delay the demo.
		d.env = append(d.env, "FURROW_OFFLINE=true")
	}
	return nil
}

func (d *demo) prepareSite(context.Context) (demoExample, error) {
	d.stacks = []string{"brand", "site"}
	www := d.path("www")
	d.env = append(d.env, "FURROW_SANDBOX_ALLOW="+www+":"+os.Getenv("FURROW_SANDBOX_ALLOW"))
	file := d.path("site", "stack.yaml")
	page := console.ShellWord(filepath.Join(www, "index.html"))
	err := errors.Join(os.Mkdir(www, 0o755), d.copyExample("site"), replaceInFile(file, "/tmp/furrow-site", www))
	return demoExample{file: file, tips: []demoTip{
		{"See the page, here or in a browser. Then delete it, and watch it come back", []string{"cat " + page, "rm " + page}},
		{"Look around", []string{"furrow list workspaces", "furrow get workspace page", "furrow graph", "furrow logs page"}},
		{"Edit the greeting or the hue's degrees in this file, apply it, and watch the graph. " +
			"A new hue makes style ask for approval", []string{"furrow apply -f " + console.ShellWord(file) + " --wait"}},
	}}, err
}

func (d *demo) copyExample(name string) error {
	files, err := fs.Sub(examples.Files, name)
	if err != nil {
		return fmt.Errorf("open the example %s: %w", name, err)
	}
	return os.CopyFS(d.path(name), files)
}

// replaceInFile changes each double-quoted YAML string that is exactly from.
func replaceInFile(file, from, to string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return os.WriteFile(file, bytes.ReplaceAll(text, []byte(strconv.Quote(from)), []byte(strconv.Quote(to))), 0o644)
}

func (d *demo) printTips(example demoExample) {
	first := demoTip{"In another terminal, connect", []string{". " + console.ShellWord(d.path("env"))}}
	last := demoTip{
		"Drive it from the stock tofu or terraform, through a cloud {} block",
		[]string{"cd " + console.ShellWord(d.path("cli")) + " && tofu init && tofu apply"},
	}
	fmt.Fprintln(d.cmd.OutOrStdout())
	for _, tip := range slices.Concat([]demoTip{first}, example.tips, []demoTip{last}) {
		d.say("%s:\n  %s", tip.purpose, strings.Join(tip.commands, "\n  "))
	}
	d.say("\nChanges appear below. Ctrl-C destroys everything and cleans up.\n")
}

// writeEnvFile writes what the user sources: the server's own file, and a PATH with the programs that the tips name.
func (d *demo) writeEnvFile() error {
	furrow, err := os.Executable()
	if err != nil {
		return err
	}
	path := console.ShellWord(filepath.Dir(furrow)) + `:"$PATH"`
	if tofu, err := exec.LookPath("tofu"); err == nil {
		path += ":" + console.ShellWord(filepath.Dir(tofu))
	} else if cached, _ := fs.Glob(os.DirFS(d.dir), "data/worker/engines/tofu/[0-9]*"); len(cached) > 0 {
		path += ":" + console.ShellWord(d.path(cached[0]))
	}
	return os.WriteFile(
		d.path("env"), fmt.Appendf(nil, ". %s\nexport PATH=%s\n", console.ShellWord(d.path("data", "env")), path),
		0o600,
	)
}
