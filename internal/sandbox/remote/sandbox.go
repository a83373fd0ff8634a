// Package remote is a sandbox on another machine, reached through the HTTP API
// of a sandbox-agent daemon.
//
// The daemon only starts processes and moves whole files. All else is done by
// bash scripts, so the machine needs Linux and the GNU tools, and nothing of
// belay's. Nothing is confined there: a command can do what the daemon's user can.
// The package starts no process on this machine, and sends none of belay's environment.
package remote

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"fmt"
	"os"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/sandbox"
)

//go:embed processes.sh
var processesScript string

// Options configures a [Sandbox].
type Options struct {
	Daemon

	// Folder is the sandbox's own, by its real path. It is emptied at the start and removed at the end.
	Folder string

	// Patience is how long commands go on after the last word from belay. Zero is for 20 seconds.
	Patience time.Duration

	// Starting is how long to wait for a daemon that may not be listening yet.
	Starting time.Duration
}

// Home gives a link to the home of the daemon's user, for a caller that must name it before the sandbox is open.
func Home(folder string) string { return path.Join(folder, "home") }

// Workspace gives the [Sandbox.Dir] of a sandbox in a folder.
func Workspace(folder string) string { return path.Join(folder, "workspace") }

// Sandbox reaches another machine's files and runs commands on it.
type Sandbox struct {
	api              api
	folder, dir, own string
	home             string
	paths            paths

	life    context.Context // life ends once the sandbox is closed.
	end     context.CancelFunc
	tasks   sync.WaitGroup // Close waits for tasks.
	serial  atomic.Int64
	changes atomic.Int64
	close   func() error

	mu        sync.Mutex
	closing   bool
	running   int
	lingering int // lingering counts the commands that left children, since none were last found.
}

var _ sandbox.Sandbox = (*Sandbox)(nil)

var errClosed = fmt.Errorf("the sandbox is closed: %w", os.ErrClosed)

const closeTimeout = 30 * time.Second

func at(opts Options) *Sandbox {
	return &Sandbox{api: newAPI(opts.Daemon), folder: opts.Folder, dir: Workspace(opts.Folder), own: path.Join(opts.Folder, "belay")}
}

func (s *Sandbox) preamble() string { return "own=" + quote(s.own) + "\n" }

// clear is the script that ends a sandbox's commands and removes its folder.
func (s *Sandbox) clear() string {
	return processesScript + "folder=" + quote(s.folder) + `
if [ -O "$folder" ] && [ ! -L "$folder" ]; then
	end "" || exit
	rm -rf "$folder" 2>/dev/null || { chmod -R u+rwx "$folder"; rm -rf "$folder"; } || exit
fi
`
}

// Remove ends and removes what an owner who died left in a folder.
func Remove(ctx context.Context, opts Options) error {
	s := at(opts)
	defer s.api.client.CloseIdleConnections()
	_, err := s.run(ctx, s.clear())
	return err
}

// Open makes a sandbox with an empty workspace.
func Open(ctx context.Context, opts Options) (*Sandbox, error) {
	s := at(opts)
	until := time.Now().Add(opts.Starting)
	for time.Now().Before(until) && !s.api.healthy(ctx) {
		if !retry.Pause(ctx, 100*time.Millisecond) {
			break
		}
	}
	home, err := s.run(ctx, `for tool in base64 dd find grep gzip realpath setsid tar xargs; do
	type -P $tool >/dev/null || { echo "the machine lacks $tool" >&2; exit 1; }
done
[ -r /proc/self/stat ] && find / -maxdepth 0 -printf '' || { echo "the machine must run Linux, with the GNU tools" >&2; exit 1; }
`+s.clear()+`[ "$(realpath -m "$folder")" = "$folder" ] || { echo "$folder leads through a link" >&2; exit 1; }
mkdir -p "${folder%/*}/" && mkdir -m 700 "$folder" && mkdir "$own" `+quote(s.dir)+` && ln -s ~ "$folder/home" && printf %s ~ | base64 -w0`)
	if err != nil {
		s.api.client.CloseIdleConnections()
		return nil, err
	}
	decoded, _ := base64.StdEncoding.DecodeString(home) // Without a home, "~" is refused.
	s.home = string(decoded)
	s.close = sync.OnceValue(s.shut)
	s.life, s.end = context.WithCancel(context.WithoutCancel(ctx))
	s.paths.expect(sandbox.Credentials([]string{"HOME=" + s.home}))
	opts.Patience = cmp.Or(opts.Patience, 20*time.Second)
	watchdog, err := s.watchdog(ctx, opts.Patience)
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	s.tasks.Go(func() { s.beat(watchdog, opts.Patience) })
	return s, nil
}

// tidy runs what should be done even as the sandbox closes, and is not worth a long wait.
func (s *Sandbox) tidy(work func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.life), 5*time.Second)
	defer cancel()
	work(ctx)
}

// Dir is the real path of the workspace.
func (s *Sandbox) Dir() string { return s.dir }

// Changes gives a number that stays the same for as long as no file is written and no command starts or ends.
func (s *Sandbox) Changes() int64 { return s.changes.Load() }

func (s *Sandbox) changed() {
	s.changes.Add(1)
	s.paths.forget()
}

// Busy implements [sandbox.Sandbox]. It reports true if the machine cannot be asked.
func (s *Sandbox) Busy() bool {
	s.mu.Lock()
	closing, running, lingering := s.closing, s.running, s.lingering
	s.mu.Unlock()
	if closing || running > 0 || lingering == 0 {
		return !closing && running > 0
	}
	if pids, err := s.run(s.life, processesScript+`members ""`); err != nil || strings.TrimSpace(pids) != "" {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lingering == lingering {
		s.lingering = 0
	}
	s.changed()
	return false
}

// Close ends every command and removes the sandbox's folder. It may be called again.
func (s *Sandbox) Close() error { return s.close() }

func (s *Sandbox) shut() error {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(s.life, closeTimeout)
	defer cancel()
	_, err := s.run(ctx, s.clear())
	s.end()
	s.tidy(func(ctx context.Context) { // The wait is bounded, since a command's writer may never return.
		ctx, done := context.WithCancel(ctx)
		go func() {
			defer done()
			s.tasks.Wait()
		}()
		<-ctx.Done()
	})
	s.api.client.CloseIdleConnections()
	return err
}
