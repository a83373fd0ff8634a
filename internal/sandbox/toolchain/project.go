package toolchain

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/belay/belay/internal/sandbox"
)

// Options says whose caches a [Project] holds.
type Options struct {
	Store     string   // Store is the real path of the folder of all projects' caches.
	Project   string   // Project is the real path that tells the project from others.
	Workspace string   // Workspace is a real path.
	Env       []string // Commands have these variables.

	// Installed reports whether a program is on the PATH.
	Installed func(program string) bool

	// Readable, unless it is nil, gives the path at which commands can read one of the person's files.
	Readable func(path string) string
}

// Project is one session's hold on a project's caches. It is safe for concurrent use.
type Project struct {
	opts      Options
	dir       string
	places    []place
	lease     *os.File
	stopSweep func()

	hasGoCacheProgram bool // hasGoCacheProgram says that the person has set GOCACHEPROG.

	mu             sync.Mutex
	hasSettings    map[string]bool // hasSettings holds the stand-ins that were given their settings.
	filled         map[string]bool // filled holds the stand-ins that were given their contents in this session.
	hasModules     bool            // hasModules says that Go has downloaded something into the project's own cache.
	mayHaveModules bool            // mayHaveModules says that Go has had the chance since hasModules was set.
}

// Open makes the project's folders if need be, and keeps them from being evicted until Close.
// In the background it evicts those of other projects.
func Open(opts Options) (*Project, error) {
	dir, lease, err := takeLease(opts.Store, opts.Project)
	if err != nil {
		return nil, err
	}
	p := &Project{
		opts: opts, dir: dir, lease: lease,
		hasSettings: map[string]bool{}, filled: map[string]bool{}, mayHaveModules: true,
	}
	user := newPerson(opts.Env, opts.Workspace)
	p.hasGoCacheProgram = user.goSetting("GOCACHEPROG") != ""
	p.places = slices.DeleteFunc(user.places(), func(c place) bool {
		isUnused := c.needs != "" && !isFolder(c.path) && !opts.Installed(c.needs)
		return !filepath.IsAbs(c.path) || isUnused
	})

	ctx, cancel := context.WithCancel(context.Background())
	var sweeping sync.WaitGroup
	sweeping.Go(func() { sweep(ctx, opts.Store, maxStoreSize) })
	p.stopSweep = func() {
		cancel()
		sweeping.Wait()
	}
	return p, nil
}

// Close lets the project's caches be evicted. It may be called again.
func (p *Project) Close() {
	p.stopSweep()
	_ = p.lease.Close()
}

// Writable lists the project's folders that commands write to.
func (p *Project) Writable() []string { return []string{p.dir + "/own", p.dir + "/kept"} }

// SettingsDir is a folder for files that commands may only read.
func (p *Project) SettingsDir() string { return p.dir + "/settings" }

// LayersDir is the folder for what commands write through overlays. They must have no other way to it.
func (p *Project) LayersDir() string { return p.dir + "/layers" }

// Layer is a folder of the person's that is to have an overlay.
type Layer struct {
	Name string // Name is unique, and fit to name a file.
	Path string // Path is not yet a real path, and may be missing from a folder that exists.
}

// Layers lists each folder before those that may lie in it.
func (p *Project) Layers() (layers []Layer) {
	for _, c := range p.places {
		// Some tools write to ~/.cache whatever the variables say.
		if c.own != "own/cache" && !isFolder(c.path) {
			continue
		}
		for _, part := range c.layered {
			name := strings.ReplaceAll(filepath.Join(c.own, part), "/", "-")
			layers = append(layers, Layer{Name: name, Path: filepath.Join(c.path, part)})
		}
	}
	return layers
}

// Command is what [Project.Prepare] must know of a command.
type Command struct {
	Script string

	// Online is set if the command may reach some server.
	Online bool

	// Self, unless it is empty, is a program that the command can run, which calls [ServeGoCache] when given [GoCacheFlag].
	Self string

	// Granted lists the paths that the person has let the command write to.
	Granted []string

	// CanWrite reports whether the command can write at one of the person's paths, through an overlay or with their approval.
	CanWrite func(path string) bool
}

// Prepare gets the project's folders ready for a command, and gives the variables that send its tools there.
func (p *Project) Prepare(cmd Command) (env []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var moved []place
	for _, c := range p.places {
		holdsGrant := slices.ContainsFunc(cmd.Granted, func(path string) bool { return sandbox.Holds(c.path, path) })
		staysPut := c.redirect == nil || c.isWritableFor(cmd) || c.isGeneral && holdsGrant
		parentMoved := slices.ContainsFunc(moved, func(parent place) bool { return strings.HasPrefix(c.own, parent.own+"/") })
		env = append(env, c.always...)
		switch {
		case staysPut && parentMoved:
			env = append(env, c.redirect(c.path)...)
		case staysPut:
		case c.followsXDG && parentMoved:
			p.fill(c, cmd.Script)
		default:
			env = append(env, p.redirect(c, cmd)...)
			moved = append(moved, c)
		}
	}
	return env
}

func (c place) isWritableFor(cmd Command) bool {
	isReadOnly := func(part string) bool { return !cmd.CanWrite(filepath.Join(c.path, part)) }
	if len(c.layered) == 0 {
		return !isReadOnly(".")
	}
	return !slices.ContainsFunc(c.layered, isReadOnly)
}

// redirect readies a place's stand-in, and gives the variables that name it.
func (p *Project) redirect(c place, cmd Command) (env []string) {
	if c.own == ownGoModules {
		if !cmd.Online && p.servesInPlace(c) {
			return c.redirect(c.path)
		}
		p.mayHaveModules = !p.hasModules
	}
	p.fill(c, cmd.Script)
	env = c.redirect(filepath.Join(p.dir, c.own))
	if c.own == ownGoBuilds {
		env = append(env, p.goCacheVariable(c, cmd.Self)...)
	}
	return env
}

// fill gives a stand-in as much of the person's folder as a command may need.
func (p *Project) fill(c place, script string) {
	if !p.hasSettings[c.own] {
		p.share(c, c.settings)
		p.hasSettings[c.own] = true
	}
	if p.needsContents(c, script) {
		p.share(c, c.contents)
		p.filled[c.own] = true
		_ = os.WriteFile(p.stamp(c), []byte("shared\n"), 0o600) // Without the stamp, the work is only done again.
	}
}

// needsContents is true once a session for a command that names the tool, and for any command after a manifest has changed.
func (p *Project) needsContents(c place, script string) bool {
	if len(c.contents) == 0 {
		return false
	}
	isNewer := func(name string) bool {
		changed := modified(filepath.Join(p.opts.Workspace, name))
		return changed.After(modified(p.stamp(c))) && changed.Before(time.Now())
	}
	return !p.filled[c.own] && namesAny(script, c.programs) || slices.ContainsFunc(c.manifests, isNewer)
}

func namesAny(script string, programs []string) bool {
	words := strings.FieldsFunc(script, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '.' })
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(programs, word) })
}

// stamp is the file whose time says when a stand-in was last given its contents.
func (p *Project) stamp(c place) string {
	return filepath.Join(p.dir, stampsDir, strings.ReplaceAll(c.own, "/", "-"))
}

func (p *Project) readable(path string) string {
	if p.opts.Readable == nil {
		return path
	}
	return p.opts.Readable(path)
}

func makeFolders(dir string) error {
	for _, name := range []string{"own", "kept", "settings", "layers", stampsDir} {
		if err := os.Mkdir(filepath.Join(dir, name), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
