//go:build unix

package daemon

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"furrow/internal/buildinfo"
	"furrow/internal/cli"
	"furrow/internal/console"
	"furrow/internal/core/fault"
	"furrow/internal/protocol"
	"furrow/internal/worker"
	"furrow/internal/worker/checkout"
	"furrow/internal/worker/limit"
	"furrow/internal/worker/release"
	"furrow/internal/worker/sandbox"
)

// workerFlags are those of a worker, embedded or not.
type workerFlags struct {
	slots     int
	name      string
	workRoot  string
	grace     time.Duration
	releases  release.Config
	logLevel  string
	logFormat string
	// serverURL is set for the embedded worker, whose client has no address.
	serverURL string

	sandbox   sandboxFlags
	limits    limit.Options
	codeCache byteSize

	gateway           bool
	residentProviders []string
	residentMemory    byteSize
}

// byteSize is a flag's value, such as 512MiB.
type byteSize int64

func (b *byteSize) Type() string   { return "size" }
func (b *byteSize) String() string { return strings.ReplaceAll(humanize.IBytes(uint64(*b)), " ", "") }

func (b *byteSize) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 {
		return errors.New("write a size such as 512MiB")
	}
	*b = byteSize(size)
	return nil
}

func (f *workerFlags) register(cmd *cobra.Command, slotsHelp string) {
	flags := cmd.Flags()
	flags.IntVar(&f.slots, "workers", max(4, runtime.GOMAXPROCS(0)), slotsHelp)
	flags.StringVar(&f.name, "worker-name", "", "the worker's name in runs and logs (default: the host's name)")
	flags.StringVar(&f.workRoot, "work-root", worker.DefaultWorkRoot(),
		"where runs happen; it must be the same path on every worker")
	console.DurationVar(cmd, &f.grace, "grace", 20*time.Second,
		"on shutdown, how long applies may go on before they are interrupted")
	flags.BoolVar(&f.releases.Offline, "offline", false, "never download an engine; choose among those installed")
	flags.StringVar(&f.releases.TofuMirror, "tofu-mirror", "", "URL to download tofu from, in place of its release site")
	flags.StringVar(&f.releases.TerraformMirror, "terraform-mirror", "",
		"URL to download terraform from, in place of its release site")
	flags.StringVar(&f.releases.KeyFile, "release-key", "",
		"OpenPGP public keys to trust besides the engines' makers', for a mirror that signs")
	flags.BoolVar(&f.gateway, "gateway", true,
		"send plans through the provider gateway, and check by replay; with --gateway=false every check is a plain plan")
	flags.StringSliceVar(&f.residentProviders, "resident-providers", nil,
		"providers to keep running between replays besides hashicorp/aws, as NAMESPACE/NAME; "+
			"one that caches what it reads would hide drift")
	f.residentMemory = 1 << 30
	flags.Var(&f.residentMemory, "resident-memory", "how much memory those providers may hold together; 0 keeps none")
	f.codeCache = checkout.DefaultLimit
	flags.Var(&f.codeCache, "code-cache",
		"how much disk may hold code between jobs, half in the data directory and half in the work root; 0 keeps none")
	f.sandbox.register(flags)
	registerLimits(flags, &f.limits)
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	f.logFormat = "text"
	flags.Var(
		console.OneOf(&f.logFormat, []string{"text", "json"}), "log-format",
		"how log records are written to standard error",
	)
}

func (f *workerFlags) logger() (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.logLevel)) != nil {
		return nil, fault.New(fault.Invalid, "--log-level %q is unknown; use debug, info, warn or error", f.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	if f.logFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
}

func (f *workerFlags) run(ctx context.Context, client *protocol.Client, dataDir string, log *slog.Logger) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // The name is only for people.
	return worker.Run(ctx, worker.Config{
		Client:            client,
		Version:           buildinfo.Version(),
		ServerURL:         f.serverURL,
		Name:              cmp.Or(f.name, host, "worker"),
		DataDir:           dataDir,
		WorkRoot:          f.workRoot,
		Slots:             f.slots,
		Grace:             f.grace,
		Releases:          f.releases,
		Environ:           os.Environ(),
		RunnerCommand:     []string{self, "runner"},
		Log:               log,
		Gateway:           f.gateway,
		ResidentProviders: f.residentProviders,
		ResidentMemory:    int64(f.residentMemory),
		Sandbox:           f.sandbox.options,
		Limits:            f.limits,
		CodeCache:         int64(f.codeCache),
	})
}

func workerCommand() *cobra.Command {
	var f workerFlags
	var dataDir string
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Run a server's jobs on this machine",
		Long: `Run the jobs of the server at FURROW_URL, with FURROW_TOKEN. The worker only connects
outwards, and the token decides its pool. Runs get its cloud credentials. FURROW_URL may
list several servers of one database, with commas between them.

` + twinsHelp,
		Example: `  FURROW_URL=https://furrow.example.com FURROW_TOKEN=$(cat token) furrow worker --data ` +
			`/var/lib/furrow-worker`,
		Args:    cobra.NoArgs,
		PreRunE: readFlagVariables,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The worker's token comes only from the environment, never from a person's saved login.
			client, local, err := newWorkerClient(f.slots)
			if err != nil {
				return err
			}
			log, err := f.logger()
			if err != nil {
				return err
			}
			if err := f.sandbox.decide(sandbox.Detect(), local, log); err != nil {
				return err
			}
			log.Info("working", "server", os.Getenv("FURROW_URL"), "slots", f.slots)
			return f.run(cmd.Context(), client, dataDir, log)
		},
	}
	cmd.Flags().StringVar(&dataDir, "data", "furrow-worker",
		"directory for spools and caches; it belongs on a persistent volume")
	f.register(cmd, "how many jobs to run at once")
	cmd.AddCommand(cli.WorkerCommands()...)
	return cmd
}

const twinsHelp = "Each flag can also be given as a variable: --work-root as FURROW_WORK_ROOT, and so on."

func twinOf(flag string) string {
	return "FURROW_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// readFlagVariables sets each flag that was not given from its FURROW_* variable.
func readFlagVariables(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		name := twinOf(flag.Name)
		if value := os.Getenv(name); value != "" && !flag.Changed && flag.Value.Set(value) != nil {
			err = fault.New(fault.Invalid, "%s is not a valid %s; see --%s in `%s --help`",
				name, flag.Value.Type(), flag.Name, cmd.CommandPath())
		}
	})
	return err
}
