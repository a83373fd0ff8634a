package gitguard

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/git"
)

// freshFor bounds how long a change that the person makes to a config during a command can go unnoticed.
const freshFor = time.Second

// checkout is a work tree with its [Sources], each both as it is named and by its real path.
type checkout struct {
	git.Place
	Sources
	outer *checkout // This is the nearest checkout above, if any.
}

// checkouts remembers what has been read of the repositories around recent writes.
type checkouts struct {
	own      *checkout
	byFolder map[string]*checkout // A folder in no checkout has nil.
	read     time.Time
}

func (g *Guard) forgetCheckouts() { g.known = checkouts{} }

// ownCheckout gives the checkout that holds the workspace. With no repository it has only the person's own sources.
func (g *Guard) ownCheckout() *checkout {
	if g.known.own == nil {
		place := git.Place{Top: g.Workspace}
		for dir := g.Workspace; dir != "/" && place.Own == ""; dir = filepath.Dir(dir) {
			if nearest, found := placeAt(dir); found {
				place = nearest
			}
		}
		g.known = checkouts{own: g.readCheckout(place), byFolder: map[string]*checkout{}, read: time.Now()}
	}
	return g.known.own
}

// checkoutAt gives the nearest checkout that is a folder or holds it, apart from the workspace's own.
func (g *Guard) checkoutAt(dir string) *checkout {
	own := g.ownCheckout()
	if dir == "/" {
		return nil
	}
	c, known := g.known.byFolder[dir]
	if known {
		return c
	}
	c = g.checkoutAt(filepath.Dir(dir))
	if place, found := placeAt(dir); found && dir != own.Top {
		outer := c
		c = g.readCheckout(place)
		c.outer = outer
	}
	g.known.byFolder[dir] = c
	return c
}

// placeAt finds the repository at a folder. A .git folder counts whatever it lacks, since a command can take parts away and bring them back.
func placeAt(top string) (place git.Place, found bool) {
	dir := top + "/.git"
	switch {
	case !exists(dir):
		return git.Place{}, false
	case isFolder(dir):
		return git.Place{Top: top, Own: dir, Common: dir, Confirmed: true}, true
	}
	place, found = git.Folders(top)
	return place, found && place.Top == top
}

func (g *Guard) readCheckout(place git.Place) *checkout {
	c := &checkout{Place: place, Sources: SourcesOf(place, g.Env)}
	if place.Own != "" { // Either of these may be a link to a place in the work tree.
		c.Hooks = append(c.Hooks, place.Common+"/hooks")
		c.Configs = append(c.Configs, place.Common+"/config")
	}
	c.Hooks, c.Configs = g.withRealPaths(c.Hooks), g.withRealPaths(c.Configs)
	c.Hooks = slices.DeleteFunc(c.Hooks, func(path string) bool {
		return path == place.Common+"/hooks" || sandbox.Holds(path, place.Top)
	})
	return c
}

func (g *Guard) withRealPaths(paths []string) (both []string) {
	for _, path := range paths {
		both = append(both, filepath.Clean(path))
		if real, err := g.Resolve(path); err == nil {
			both = append(both, real)
		}
	}
	slices.Sort(both) // A folder then comes before what is in it.
	return slices.Compact(both)
}

func (c *checkout) siteOf(path string) site {
	s := site{path: path, root: path, git: c.Common, isSetting: true}
	if slices.Contains(c.Configs, path) {
		s.role = config
		return s
	}
	for _, root := range c.Hooks {
		if sandbox.Holds(root, path) {
			s.role, s.root = hook, root
			return s
		}
	}
	leadsThere := func(source string) bool { return sandbox.Holds(path, source) }
	if filepath.Base(path) != ".git" && (slices.ContainsFunc(c.Hooks, leadsThere) || slices.ContainsFunc(c.Configs, leadsThere)) {
		s.role = passage
	}
	return s
}

// Sources are the files and folders from which git takes a checkout's hooks and settings,
// apart from those that every git folder has. They are absolute, and need not be real or exist.
type Sources struct {
	Hooks   []string
	Configs []string

	template string // New repositories get a copy of this folder.
}

// hookNames lists the hooks of githooks(5).
const hookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update
reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman post-index-change
p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit`

// SourcesOf reads the person's config and a checkout's. For a folder with no repository, only place.Top is set.
func SourcesOf(place git.Place, env []string) Sources {
	home := sandbox.Getenv(env, "HOME")
	config := git.ConfigReader{Home: home}
	config.Include(cmp.Or(sandbox.Getenv(env, "GIT_CONFIG_SYSTEM"), "/etc/gitconfig"))
	config.Include(cmp.Or(sandbox.Getenv(env, "XDG_CONFIG_HOME"), home+"/.config") + "/git/config")
	config.Include(cmp.Or(sandbox.Getenv(env, "GIT_CONFIG_GLOBAL"), home+"/.gitconfig"))
	if place.Own != "" {
		config.ReadCheckout(place)
	}
	s := Sources{Configs: config.Included, template: sandbox.Getenv(env, "GIT_TEMPLATE_DIR")}
	for _, setting := range config.Settings {
		switch value := setting.Value; {
		case value == "":
		case setting.Key == "init.templatedir":
			s.template = value
		case setting.Key == "core.hookspath":
			s.addHooks(place, sandbox.From(place.Top, value))
			if place.Own != "" && filepath.IsLocal(value) { // The hooks of a push run in the git folder.
				s.addHooks(place, place.Own+"/"+value)
			}
		}
	}
	if place.Own != "" {
		s.addLinksIn(place.Common + "/hooks")
	}
	if filepath.IsAbs(s.template) {
		s.Hooks = append(s.Hooks, s.template)
	}
	return s
}

// addHooks adds a folder of hooks. Of a folder that holds more than hooks, it adds only the hooks' names.
func (s *Sources) addHooks(place git.Place, dir string) {
	holdsMore := func(dir string) bool {
		dir = filepath.Clean(dir)
		return sandbox.Holds(dir, place.Top) || dir == place.Own
	}
	if holdsMore(dir) {
		for name := range strings.FieldsSeq(hookNames) {
			s.Hooks = append(s.Hooks, dir+"/"+name)
		}
		return
	}
	s.Hooks = append(s.Hooks, dir)
	s.addLinksIn(dir)
	if scripts := filepath.Dir(filepath.Clean(dir)); isHuskyFolder(dir) && !holdsMore(scripts) {
		s.Hooks = append(s.Hooks, scripts)
	}
}

// addLinksIn adds the hooks that are links, since the script that one leads to is the hook.
func (s *Sources) addLinksIn(dir string) {
	for _, entry := range readFolder(dir) {
		if entry.Type() == fs.ModeSymlink {
			s.Hooks = append(s.Hooks, dir+"/"+entry.Name())
		}
	}
}

// isHuskyFolder reports whether a folder holds the stubs that husky writes. Each stub runs the script of its name in the folder above.
func isHuskyFolder(dir string) bool {
	if filepath.Base(dir) != "_" {
		return false
	}
	_, err := os.Stat(dir + "/h")
	return err == nil
}
