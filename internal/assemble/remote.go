package assemble

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	recipe "github.com/belay/belay/deploy/daytona"
	"github.com/belay/belay/internal/guard/hook"
	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/daytona"
	"github.com/belay/belay/internal/sandbox/remote"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/internal/workspace/place"
	"github.com/belay/belay/internal/workspace/replica"
	"github.com/belay/belay/session"
)

// remoteSandbox gives the config of a session's sandbox, or nil if that is on this machine.
func remoteSandbox(cfg *config.Config, s session.Settings) (*config.Sandbox, error) {
	if !config.IsRemote(s.Sandbox) {
		return nil, nil
	}
	def, err := cfg.Sandbox(s.Sandbox)
	return &def, err
}

// place gives the sandbox in which a session's calls act, given this machine's, and fits the policy to it.
func (b build) place(host sandbox.Sandbox, changes *workspace.Recorder, rules *policy.Policy) (sandbox.Sandbox, error) {
	def, err := remoteSandbox(b.cfg, b.s)
	if def == nil || err != nil {
		return host, err
	}
	if rule := rules.HostDenial(); rule != "" && !deniesNetwork(*rules) {
		return nil, fmt.Errorf("%w setting: %s cannot be held in sandbox %s, whose commands do not go through belay's proxy", session.ErrInvalid, rule, def.Name)
	}
	m := machine{remotes: b.remotes, session: b.id, def: *def, offline: deniesNetwork(*rules)}
	if m.offline && !def.Daytona {
		return nil, fmt.Errorf("%w setting: a rule denies the network, which belay cannot take from commands in sandbox %s", session.ErrInvalid, def.Name)
	}
	if m.name, err = b.remotes.name(b.id); err != nil {
		return nil, err
	}
	r := replica.New(replica.Options{Local: changes.Scans, Host: host, Dir: remote.Workspace(m.folder()), Env: b.home.personalEnv, Passed: b.env().remote(), Outputs: b.home.outputDir(b.id), Open: m.open})
	changes.Remote = r
	rules.Files, rules.Env, rules.Confined = r, []string{"HOME=" + remote.Home(m.folder())}, def.Isolated
	rules.Watched, rules.Enforcer = nil, nil
	return r, nil
}

func deniesNetwork(p policy.Policy) bool {
	p.Mode, p.Confined = policy.ModeAsk, true
	v := p.Judge(policy.Request{Tool: "bash", Command: "true", Access: sandbox.Access{Network: true}})
	return slices.ContainsFunc(v.Findings, func(f policy.Finding) bool { return f.Subject == "network" && f.Effect == policy.Deny })
}

// inStep lets a hook on this machine see what a call has just done on another.
func inStep(box sandbox.Sandbox, h hook.Hook) hook.Hook {
	if r, ok := box.(*replica.Replica); ok && h.On == session.AfterCall {
		run := h.Run
		h.Run = func(ctx context.Context, in session.HookInput) (session.HookOutcome, error) {
			if err := r.Level(ctx); err != nil {
				return session.HookOutcome{}, err
			}
			return run(ctx, in)
		}
	}
	return h
}

// relocate turns instructions that were read on this machine into those for a session's sandbox.
func relocate(box sandbox.Sandbox, text string) string {
	r, ok := box.(*replica.Replica)
	if !ok {
		return text
	}
	here := r.Host().Dir()
	return strings.NewReplacer(
		fmt.Sprintf("\nWorkspace: %s (%s)", here, runtime.GOOS), "\nWorkspace: "+r.Dir()+" (linux)\n"+
			"This is a copy on another machine. Changes to its files reach the user, but not those to ignored dependency and build folders or to files over 16 MiB. "+
			"Commits, branches, tags, stashes and staging in a repository at its top reach the user too. "+
			"Git's config, remotes and hooks, an unfinished rebase and the history of repositories in subfolders do not.",
		`path="`+here+"/", `path="`+r.Dir()+"/",
	).Replace(text)
}

const (
	deleteTimeout = 30 * time.Second

	rebuiltNote = "The remote sandbox was deleted, and is rebuilt from the workspace's files and commits. " +
		"Running commands, ignored dependency and build folders, git's config, an unfinished rebase and files outside the workspace may be gone."
)

// Remotes makes and deletes what sessions keep outside the home: their remote sandboxes, and their agents' state.
type Remotes struct {
	Home   *Home
	Roster *owner.Roster
}

// machine is the way to one session's remote sandboxes.
type machine struct {
	remotes *Remotes
	session string
	name    string // All their names start with this.
	def     config.Sandbox
	offline bool
}

func (m machine) folder() string { return path.Join(m.def.Dir, m.name) }

func (m machine) daytona() daytona.Client { return daytona.Client{URL: m.def.URL, Key: m.def.Token} }

func (m machine) options() remote.Options {
	daemon := remote.Daemon{URL: m.def.URL, Token: m.def.Token}
	if n := m.remotes.Home.Node; n != nil { // A session's folder is the same whichever node runs it.
		daemon.Fence = n.Check
	}
	return remote.Options{Daemon: daemon, Folder: m.folder()}
}

// name is the same whenever a session asks, since its model knows the folder.
// No other session has it, here or in another installation that shares the daemon.
func (r *Remotes) name(id string) (string, error) {
	salt, err := keptName(saltFile(r.Home.Paths.Home))
	if r.Home.Node != nil {
		salt = r.Home.Node.salt
	}
	return "belay-" + store.Hash([]byte(salt + id))[:16], err
}

func sandboxesDir(home string) string { return filepath.Join(home, "sandboxes") }

func saltFile(home string) string { return filepath.Join(sandboxesDir(home), "salt") }

// keptName gives a random name that stays the same for a file.
func keptName(file string) (string, error) {
	name, err := os.Readlink(file) // A link is made whole or not at all.
	if errors.Is(err, fs.ErrNotExist) {
		_ = os.MkdirAll(filepath.Dir(file), 0o700)
		_ = os.Symlink(store.NewID()+store.NewID(), file) // Another process may have come first.
		name, err = os.Readlink(file)
	}
	return name, err
}

// hint is a file that exists while a session's log may hold an open sandbox, so that a server need not read every log.
func (r *Remotes) hint(id string) string {
	return filepath.Join(sandboxesDir(r.Home.Paths.Home), id+".open")
}

// open makes a sandbox for the running turn, after recording how to delete it.
func (m machine) open(ctx context.Context) (replica.Machine, error) {
	driven := m.remotes.Roster.Driven(m.session)
	if driven == nil {
		return nil, session.ErrNoTurn
	}
	l := &lease{machine: m, log: driven.Log, opened: session.SandboxOpened{Sandbox: m.def.Name, ID: m.folder()}, stop: func() {}}
	if m.def.Daytona {
		l.opened.ID = m.name + "-" + store.NewID()
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if err := os.WriteFile(m.remotes.hint(m.session), nil, 0o600); err != nil {
		return nil, err
	}
	if err := l.log.Do(context.WithoutCancel(ctx), l.opened); err != nil {
		return nil, err
	}
	if err := l.connect(ctx); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// lease is a sandbox that is deleted when it is closed.
type lease struct {
	*remote.Sandbox // This is nil if the sandbox could not be reached.
	machine
	log    *turn.Log
	opened session.SandboxOpened
	stop   func()
}

func (l *lease) connect(ctx context.Context) (err error) {
	opts := l.options()
	if l.def.Daytona {
		spec := daytona.Spec{Name: l.opened.ID, Snapshot: l.def.Snapshot, Dockerfile: recipe.Dockerfile, Target: l.def.Target, Offline: l.offline}
		if l.def.Image != "" {
			spec.Dockerfile = "FROM " + l.def.Image + "\n"
		}
		d, err := l.daytona().Create(ctx, spec)
		l.log.Hold(d.Secrets)
		if err != nil {
			return err
		}
		alive, stop := context.WithCancel(context.WithoutCancel(ctx))
		go l.daytona().KeepAlive(alive, d)
		l.stop, opts.Daemon, opts.Starting = stop, remote.Daemon{URL: d.URL, Token: d.Token, Header: d.Header}, time.Minute
	}
	l.Sandbox, err = remote.Open(ctx, opts)
	return err
}

// Close only warns of a sandbox that it cannot delete: the turn's work stands, and the next owner tries again.
func (l *lease) Close() error {
	l.stop()
	note, closed := "", false
	if l.Sandbox != nil {
		note, closed = rebuiltNote, l.Sandbox.Close() == nil
	}
	ctx := context.WithoutCancel(l.remotes.Home.life)
	if l.def.Daytona || !closed {
		if err := l.delete(ctx, l.opened.ID); err != nil {
			l.remotes.undeleted(l.opened, err)
			return nil
		}
	}
	return l.remotes.closed(ctx, l.session, l.log, l.opened, note)
}

func (m machine) delete(ctx context.Context, id string) error {
	ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	if m.def.Daytona {
		return m.daytona().Delete(ctx, id)
	}
	opts := m.options()
	opts.Folder = id // The config may name another folder by now.
	return remote.Remove(ctx, opts)
}

func (r *Remotes) undeleted(opened session.SandboxOpened, why error) {
	r.Home.Warn(r.Home.Redactor.Text(fmt.Sprintf("%s in sandbox %s could not be deleted: %v", opened.ID, opened.Sandbox, why)))
}

func (r *Remotes) closed(ctx context.Context, id string, log *turn.Log, opened session.SandboxOpened, note string) error {
	err := log.Do(ctx, session.SandboxClosed{Sandbox: opened.Sandbox, ID: opened.ID, Note: note})
	if len(log.State().Sandboxes) == 0 {
		_ = os.Remove(r.hint(id)) // A fork has no hint.
	}
	return err
}

// Reap implements [owner.Leftovers].
func (r *Remotes) Reap(ctx context.Context, id string, log *turn.Log) {
	if log == nil {
		r.reapUnread(ctx, id)
		return
	}
	for _, opened := range log.State().Sandboxes {
		m := machine{remotes: r, session: id}
		cfg, _, err := r.Home.Config(r.Home.Paths.Home) // The workspace may be gone, and only the user's config names sandboxes.
		if err == nil {
			m.name, err = r.name(id)
		}
		// A fork's or an import's log names sandboxes that are another session's.
		if err == nil && strings.HasPrefix(path.Base(opened.ID), m.name) {
			if m.def, err = cfg.Sandbox(opened.Sandbox); err == nil {
				err = m.delete(ctx, opened.ID)
			}
		}
		if err == nil {
			err = r.closed(ctx, id, log, opened, rebuiltNote)
		}
		if err != nil {
			r.undeleted(opened, err)
		}
	}
}

// reapUnread reads a session's log, which may be damaged, only if it may name an open sandbox.
func (r *Remotes) reapUnread(ctx context.Context, id string) {
	if _, err := os.Stat(r.hint(id)); err != nil && r.Home.Node == nil { // In a cluster, another node may have the hint.
		return
	}
	log, err := turn.Load(ctx, r.Home.Store, r.Home.Redactor, id)
	if err != nil {
		return
	}
	r.Reap(ctx, id, log)
	if len(log.State().Sandboxes) == 0 {
		_ = os.Remove(r.hint(id))
	}
}

// Forget implements [owner.Leftovers].
func (r *Remotes) Forget(id string) error {
	dir := r.Home.agentState(id)
	if _, err := os.Stat(dir); err == nil {
		return place.RemoveAll(dir)
	}
	return nil
}

// ReapAll deletes the sandboxes of every session that has no owner.
func (r *Remotes) ReapAll(ctx context.Context) {
	hints, _ := os.ReadDir(sandboxesDir(r.Home.Paths.Home)) // There may never have been a sandbox.
	var wg sync.WaitGroup
	defer wg.Wait()
	for _, hint := range hints {
		if id, ok := strings.CutSuffix(hint.Name(), ".open"); ok {
			wg.Go(func() {
				if release, err := r.Home.Store.Own(ctx, id); err == nil {
					defer release()
					r.Reap(ctx, id, nil)
				}
			})
		}
	}
}
