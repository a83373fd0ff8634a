package gitguard

import (
	"path/filepath"
	"slices"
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
	outer *checkout // It is the nearest one above, if any.
}

// checkouts remembers what has been read of the repositories around recent writes.
type checkouts struct {
	own      *checkout
	byFolder map[string]*checkout // A folder in no checkout has nil.
	read     time.Time
}

func (g *Guard) forgetCheckouts() { g.known = checkouts{} }

// ownCheckout gives the one that holds the workspace. With no repository it has only the person's own sources.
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

// placeAt counts a .git folder whatever it lacks, since a command can take parts of one away and bring them back.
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
	if place.Own != "" { // Either may be a link to a place in the work tree.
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
