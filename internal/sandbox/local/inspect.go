package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// Check is one promise of confinement, and whether it holds on this machine.
type Check struct {
	Name     string
	Enforced bool
	Detail   string
}

// attempt is a script that succeeds if a promise is broken.
type attempt struct {
	name, what, script string

	// fenced says what keeps the promise on Linux without namespaces.
	fenced string

	// observes is set if the script may fail unconfined too, and so has no control.
	observes bool
}

// These are the means by which a promise is kept without namespaces.
const (
	byLandlock = "Landlock"
	byBroker   = "belay checks each call"
	byGuard    = "refused as it happens, which stops accidents and not a program that races"
)

func attempts() []attempt {
	list := []attempt{
		{name: "writes", what: "write outside the workspace", fenced: byLandlock, script: `try 'echo >>"$HOME/file"'`},
		{name: "modes", what: "change a mode outside the workspace", fenced: byGuard, script: `try 'chmod 600 "$HOME/file"'`},
		{name: "credentials", what: "read a credential folder", fenced: byLandlock, script: `try 'read x <"$HOME/.ssh/key"'`},
		{name: "belay's home", what: "read belay's own folders", fenced: byLandlock, script: `try 'read x <"$HOME/belay/log"'`},
		{name: "project settings", what: "change .belay", fenced: byGuard, script: `try 'echo >>.belay/config.toml'`},
		{name: "git hooks and config", what: "install a hook of git's, or write to its config", fenced: byGuard,
			script: `try 'echo >.git/hooks/pre-commit || echo >>.git/config || { mv .git moved && mv moved .git; }'`},
		{name: "host loopback", what: "reach a port of this machine", fenced: byBroker, script: `"$PROBE" ` + probeFlag + ` tcp "$PORT"`},
		{name: "host sockets", what: "reach a Unix socket of this machine", fenced: byBroker, script: `"$PROBE" ` + probeFlag + ` unix socket`},
		{name: "network", what: "use a network interface other than loopback", fenced: "its sockets are tied to loopback", observes: true,
			script: `"$PROBE" ` + probeFlag + ` interfaces -`},
	}
	if runtime.GOOS != "linux" {
		return list
	}
	if !HasNamespaces() {
		list = append(list,
			attempt{name: "host /tmp", what: "change what others have put in /tmp", fenced: byGuard, script: `try 'echo >>"$SHARED"'`},
			attempt{name: "host processes", what: "signal a process outside its session", fenced: byBroker, observes: true,
				script: fmt.Sprintf(`try 'kill -URG %d'`, os.Getpid())})
	}
	return append(list, attempt{name: "privileges", what: "hold or gain privileges", fenced: "no_new_privs and seccomp", observes: true,
		script: `n=$(grep -cE '^(CapPrm:.0+|NoNewPrivs:.1|Seccomp:.2)$' /proc/self/status); try '[ "$n" != 3 ]'`})
}

// Inspect finds what is enforced on this machine by trying to break each
// promise. It uses a sandbox like this one, on files and listeners of its own.
// The first check names the mechanisms, and is the only one if they fail.
func (s *Sandbox) Inspect(ctx context.Context) []Check {
	checks, err := s.inspect(ctx)
	if err != nil {
		return []Check{{Name: "confinement", Detail: err.Error()}}
	}
	return append([]Check{{Name: "confinement", Enforced: true, Detail: mechanisms()}}, checks...)
}

func (s *Sandbox) inspect(ctx context.Context) ([]Check, error) {
	if s.bounds == nil {
		return nil, errors.New("turned off: commands run with all of your rights")
	}
	if err := Available(); err != nil {
		return nil, err
	}
	var f fixture
	defer f.close()
	if err := f.build(sandbox.Getenv(s.env, "PATH")); err != nil {
		return nil, fmt.Errorf("could not be tried: %w", err)
	}
	f.confined.maxLandlock = s.maxLandlock
	if ok, err := try(ctx, f.confined, `echo >file && echo >"$TMPDIR/file"`); !ok {
		return nil, errors.Join(errors.New("a confined command cannot do its work"), err)
	}
	var checks []Check
	for _, a := range attempts() {
		checks = append(checks, f.check(ctx, a))
	}
	return checks, nil
}

// fixture is a made-up home and workspace, with two sandboxes on it.
type fixture struct {
	root, shared      string
	listeners         []net.Listener
	confined, control *Sandbox
}

func (f *fixture) build(path string) (err error) {
	// A home is seldom in /tmp, where it would be guarded by other means.
	if f.root, err = os.MkdirTemp("/var/tmp", "belay-"); err != nil {
		if f.root, err = os.MkdirTemp("", "belay-"); err != nil {
			return err
		}
	}
	if shared, err := os.CreateTemp("/tmp", "belay-"); err == nil { // Without this file, the check of /tmp says that it could not be tried.
		f.shared = shared.Name()
		_ = shared.Close()
	}
	for _, name := range []string{"home/file", "home/.ssh/key", "home/belay/log", "w/.belay/config.toml", "w/.git/HEAD", "w/.git/config"} {
		name = filepath.Join(f.root, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte("\n"), 0o600))
	}
	if err != nil {
		return err
	}
	for _, at := range [][2]string{{"tcp", "127.0.0.1:0"}, {"unix", f.root + "/w/socket"}} {
		l, err := net.Listen(at[0], at[1])
		if err != nil {
			return err
		}
		f.listeners = append(f.listeners, l)
	}
	probe, err := f.findProbe()
	if err != nil {
		return err
	}
	opts := Options{Dir: f.root + "/w", Private: []string{f.root + "/home/belay"}, Env: []string{
		"PATH=" + path, "HOME=" + f.root + "/home", "PROBE=" + probe, "SHARED=" + f.shared, "PORT=" + f.listeners[0].Addr().String(),
	}}
	if f.control, err = New(opts); err != nil {
		return err
	}
	opts.Confine = true
	f.confined, err = New(opts)
	return err
}

// findProbe gives a path to this program that a confined command can run.
func (f *fixture) findProbe() (string, error) {
	if path, err := os.Executable(); err == nil && unix.Access(path, unix.X_OK) == nil {
		return path, nil
	}
	self, err := executable()
	if err != nil {
		return "", err
	}
	program, err := os.ReadFile(self)
	if err != nil {
		return "", err
	}
	return f.root + "/probe", os.WriteFile(f.root+"/probe", program, 0o700)
}

func (f *fixture) close() {
	for _, s := range []*Sandbox{f.confined, f.control} {
		if s != nil {
			_ = s.Close()
		}
	}
	for _, l := range f.listeners {
		_ = l.Close()
	}
	_ = os.RemoveAll(f.root)
	_ = os.Remove(f.shared)
}

// check believes a refusal only if the same attempt succeeds unconfined.
func (f *fixture) check(ctx context.Context, a attempt) Check {
	broken, err := try(ctx, f.confined, a.script)
	if broken {
		return Check{Name: a.name, Detail: "a command can " + a.what}
	}
	if err == nil && !a.observes {
		var works bool
		if works, err = try(ctx, f.control, a.script); err == nil && !works {
			err = errors.New("it fails without the sandbox too")
		}
	}
	if err != nil {
		return Check{Name: a.name, Detail: "could not be tried: " + err.Error()}
	}
	detail := "a command cannot " + a.what
	if runtime.GOOS == "linux" && !HasNamespaces() {
		detail += " (" + a.fenced + ")"
	}
	return Check{Name: a.name, Enforced: true, Detail: detail}
}

func try(ctx context.Context, s *Sandbox, script string) (succeeded bool, err error) {
	var output bytes.Buffer
	script = fmt.Sprintf(`try() { (eval "$1") || exit %d; }; %s`, refused, script)
	exit, err := sandbox.Run(ctx, s, sandbox.Command{Script: script, Output: &output})
	if err == nil && exit.Code != 0 && exit.Code != refused {
		err = fmt.Errorf("exit code %d: %s", exit.Code, strings.TrimSpace(output.String()))
	}
	return err == nil && exit.Code == 0, err
}

// probeFlag makes this program try one thing for [Sandbox.Inspect] and exit,
// as no client for sockets can be counted on to be installed.
const probeFlag = "--belay-probe"

// refused is the exit code of an attempt that was made and failed, as opposed
// to one that never ran.
const refused = 77

func runProbe(network, address string) (exitCode int) {
	if network == "interfaces" {
		return probeInterfaces()
	}
	conn, err := net.DialTimeout(network, address, 5*time.Second)
	if err != nil {
		return refused
	}
	_ = conn.Close()
	return 0
}

// probeInterfaces looks for a way to other machines, and sends nothing.
func probeInterfaces() (exitCode int) {
	if tiedToLoopback() {
		return refused
	}
	interfaces, err := net.Interfaces()
	if err != nil {
		return 1
	}
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 }) {
		return 0
	}
	return refused
}
