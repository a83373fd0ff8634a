package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/front/api"
	"github.com/belay/belay/internal/front/runner"
	"github.com/belay/belay/internal/service/admit"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/service/machine"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/session"
)

// serveFlags are those of serve that are not yet in the form of [api.Options].
type serveFlags struct {
	listen, webhook      string
	database             string
	roots                []string
	host                 local.Host
	noAuth, verbose      bool
	maxTurns, maxBodyMiB int
}

func (a *app) serveCommand(cmd *cobra.Command) {
	cmd.Long = `Serve sessions over HTTP, and a web console at the address that it prints.

The flags that it shares with run are the defaults of its sessions, whose
requests can tighten the policy but not loosen it.

Callers need the token in BELAY_TOKEN or, if that is unset, in the file "token" in belay's home.`
	var f serveFlags
	var opts api.Options
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "", "the `ADDRESS` to listen on; port 0 takes any free one (default 127.0.0.1:8765)")
	flags.StringArrayVar(&f.roots, "dir", nil, "a `ROOT` under which sessions may choose their workspace; may be repeated")
	flags.StringVar(&f.database, "database", "", "be one node of the cluster on the Postgres at this `URL` (default: $BELAY_DATABASE_URL)")
	flags.BoolVar(&f.noAuth, "no-auth", false, "ask for no token, so that whoever can connect can run commands")
	flags.StringArrayVar(&opts.Access.Hosts, "allow-host", nil, "a `NAME` that the server goes by, beside localhost; may be repeated")
	flags.StringArrayVar(&opts.Access.Origins, "cors", nil, "the `ORIGIN` of web pages that may call the server; may be repeated")
	flags.StringVar(&f.webhook, "webhook", "", "announce approvals and endings to this `URL`, signed with BELAY_WEBHOOK_SECRET")
	flags.IntVar(&f.maxTurns, "max-turns", 1000, "run at most `N` turns at once")
	flags.IntVar(&f.maxBodyMiB, "max-body", 32, "refuse a request's body past this many `MiB`")
	flags.DurationVar(&opts.Grace, "grace", 25*time.Second, "the `TIME` that running calls get to finish after SIGTERM")
	flags.BoolVar(&f.verbose, "verbose", false, "log GET requests too")
	flags.BoolVar(&a.json, "json", false, "log one JSON object a line")
	var shared cobra.Command
	settingsFlags(&shared, settings.TurnCommands, &f.host.Settings)
	flags.AddFlagSet(shared.Flags()) // This leaves out the shared --dir, since serve has its own.
	cmd.RunE = func(*cobra.Command, []string) error { return a.serve(f, opts) }
}

func (a *app) serve(f serveFlags, opts api.Options) error {
	env := config.Env(os.Environ())
	opts.Log, opts.Metrics = a.logger(f.verbose), &api.Metrics{}
	if err := f.fill(&opts, env); err != nil {
		return err
	}
	db := database(f.database, env)
	if db != nil {
		db.Announce, db.Log = opts.Webhook != nil, opts.Log
		if len(db.Keys) == 0 {
			opts.Log.Warn("BELAY_DATABASE_KEY is unset, so a turn that needs a request's secrets fails if another node takes it over")
		}
		if !f.noAuth && env.Get("BELAY_TOKEN")+env.Get("AGENTA_RUNNER_TOKEN") == "" {
			opts.Log.Warn("BELAY_TOKEN is unset, so this node's token is not that of the others")
		}
	}
	c, err := local.Open(local.Options{
		Database: db, Host: &f.host, MaxTurns: f.maxTurns, Observe: opts.Metrics.Observe, Secrets: []string{opts.Access.Token},
		PassEnv: a.passEnv, Warn: func(message string) { opts.Log.Warn(message) },
	})
	if err != nil {
		return err
	}
	defer c.Close()
	stopping, hurry := shutdownSignals()
	l, err := net.Listen("tcp", cmp.Or(f.listen, listenAddress(env)))
	if err != nil {
		return err
	}
	if local := l.Addr().(*net.TCPAddr).IP.IsLoopback(); !local && f.noAuth {
		opts.Log.Warn("whoever can reach this address can run commands, since no token is asked for")
	} else if !local && len(opts.Access.Hosts) == 0 {
		opts.Access.Hosts = []string{"*"} // The server's name on the network is not known here, and a rebound page has no token.
	}
	admitted := admit.New(c)
	opts.Runner = runner.New(admitted, env)
	server := api.New(admitted, opts)
	fmt.Printf("Listening on http://%s\n", l.Addr())
	return server.Serve(stopping, hurry, l)
}

// fill checks the flags, and completes the options from them and the environment.
func (f *serveFlags) fill(opts *api.Options, env config.Env) (err error) {
	if f.maxTurns < 1 || f.maxBodyMiB < 1 || f.maxBodyMiB > 4096 || opts.Grace < 0 {
		return fmt.Errorf("%w flags: --max-turns must be 1 or more, --max-body 1 to 4096, and --grace 0 or more", session.ErrInvalid)
	}
	if i := slices.IndexFunc(opts.Access.Origins, notOrigin); i >= 0 {
		return fmt.Errorf("%w --cors %q: give an origin, such as https://app.example.com", session.ErrInvalid, opts.Access.Origins[i])
	}
	if err := f.host.Settings.Check("setting"); err != nil {
		return err
	}
	opts.MaxBody = int64(f.maxBodyMiB) << 20
	for _, dir := range f.roots {
		root, err := realFolder(dir)
		if err != nil {
			return fmt.Errorf("%w --dir: %w", session.ErrInvalid, err)
		}
		f.host.Roots = append(f.host.Roots, root)
	}
	if f.webhook != "" {
		opts.Webhook, err = api.NewWebhook(f.webhook, strings.TrimSpace(env.Get("BELAY_WEBHOOK_SECRET")))
	}
	if err == nil && !f.noAuth {
		opts.Access.Token, err = serverToken(env, opts.Log)
	}
	return err
}

func notOrigin(text string) bool {
	u, err := url.Parse(text)
	return err != nil || u.Host == "" || text != u.Scheme+"://"+u.Host
}

func realFolder(dir string) (string, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s is not a folder", dir)
	}
	dir, err = filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

func serverToken(env config.Env, log *slog.Logger) (string, error) {
	if token := cmp.Or(strings.TrimSpace(env.Get("BELAY_TOKEN")), strings.TrimSpace(env.Get("AGENTA_RUNNER_TOKEN"))); token != "" {
		return token, nil
	}
	paths, err := config.FindPaths("", env)
	if err != nil {
		return "", err
	}
	path := filepath.Join(paths.Home, "token")
	log.Info("BELAY_TOKEN is unset, so the token is in a file", "path", path)
	return api.KeptToken(path)
}

func listenAddress(env config.Env) string {
	return net.JoinHostPort(cmp.Or(env.Get("AGENTA_RUNNER_HOST"), "127.0.0.1"), cmp.Or(env.Get("AGENTA_RUNNER_PORT"), env.Get("PORT"), "8765"))
}

func (a *app) logger(verbose bool) *slog.Logger {
	opts := &slog.HandlerOptions{}
	if verbose {
		opts.Level = slog.LevelDebug
	}
	if a.json {
		return slog.New(slog.NewJSONHandler(os.Stderr, opts))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, opts))
}

// database gives nil unless a flag or the environment names a database.
func database(flag string, env config.Env) *local.Database {
	url := cmp.Or(flag, strings.TrimSpace(env.Get("BELAY_DATABASE_URL")))
	if url == "" {
		return nil
	}
	return &local.Database{URL: url, Keys: strings.Fields(strings.ReplaceAll(env.Get("BELAY_DATABASE_KEY"), ",", " "))}
}

func (a *app) migrateCommand(cmd *cobra.Command) {
	cmd.Long = `Copy this home's sessions, with their checkpoints, approvals and unsent webhooks, into a cluster's database.

Stop the home's server first. The home stays as it is, and a second run copies only what the first did not.`
	url := cmd.Flags().String("database", "", "the `URL` of the cluster's Postgres (default: $BELAY_DATABASE_URL)")
	cmd.Flags().BoolVar(&a.json, "json", false, "print one JSON object for each session")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		db := database(*url, os.Environ())
		if db == nil {
			return fmt.Errorf("%w flags: give --database URL, or set BELAY_DATABASE_URL", session.ErrInvalid)
		}
		db.Announce = true // A node with no webhook drops the announcements.
		c, err := local.Open(local.Options{Database: db})
		if err != nil {
			return err
		}
		defer c.Close()
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		var copied, already, failed int
		err = c.Machine.Migrator.Migrate(ctx, func(m machine.Migrated) {
			switch {
			case m.Error != "":
				failed++
				fmt.Fprintf(os.Stderr, "belay: session %s was not copied: %s\n", m.Session, m.Error)
			case m.Already:
				already++
			default:
				copied++
			}
			if a.json {
				_ = json.NewEncoder(os.Stdout).Encode(m) // The copy matters more than its report.
			}
		})
		if !a.json && err == nil {
			fmt.Fprintf(&stdout, "Sessions copied: %d. There already: %d. Not copied: %d.\n", copied, already, failed)
		}
		if err == nil && failed > 0 {
			return exit(exitFailed)
		}
		return err
	}
}
