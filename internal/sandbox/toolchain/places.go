// Package toolchain gives each project build caches of its own, which start out as warm as the person's.
//
// Where it can, the sandbox lays an overlay over each of the person's folders: see [Project.Layers].
// For the others, [Project.Prepare] points the tools' variables at the project's folders,
// and fills those with links to what the person has. The package only reads the person's
// folders, and neither mounts anything nor runs a tool.
package toolchain

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/toolconf"
)

// place is a folder of the person's that a tool writes to.
type place struct {
	path string

	// own is the folder that stands in for it, relative to the project's.
	own string

	// layered lists its parts that get an overlay, where "." is all of it.
	layered []string

	// redirect gives the variables that send the tool to the stand-in.
	redirect func(own string) []string

	// followsXDG is set if XDG_CACHE_HOME is enough to send it there.
	followsXDG bool

	// isGeneral is set for a folder that many tools share.
	isGeneral bool

	// always holds variables that the tool needs with an overlay too. Those of redirect override them.
	always []string

	// needs names a program. If it is not installed and the folder is missing, the place is passed over.
	needs string

	// settings are small, and are shared before the first command.
	settings []rule

	// contents may be large. They are shared once a command names one of the
	// programs, or the workspace has one of the manifests.
	contents  []rule
	programs  []string
	manifests []string

	// pinned lists the contents that a lock file names, for a folder that is too large to share whole.
	lockFile string
	pinned   func(folder fs.FS, lock string) []string
}

// person is where the person's tools keep things, going by their variables.
type person struct {
	env       []string
	workspace string
	home      string
	cache     string // cache is XDG's folder, which some tools use on macOS too.
	native    string // native is the system's usual folder of caches.
	config    string
	data      string
	goEnv     string // goEnv is the file that "go env -w" writes.
}

func newPerson(env []string, workspace string) person {
	p := person{env: env, workspace: workspace, home: sandbox.Getenv(env, "HOME")}
	p.cache = p.folder("XDG_CACHE_HOME", p.home, ".cache")
	p.config = p.folder("XDG_CONFIG_HOME", p.home, ".config")
	p.data = p.folder("XDG_DATA_HOME", p.home, ".local/share")
	p.native, p.goEnv = p.cache, p.folder("GOENV", p.config, "go/env")
	if runtime.GOOS == "darwin" {
		p.native, p.goEnv = under(p.home, "Library/Caches"), p.folder("GOENV", p.home, "Library/Application Support/go/env")
	}
	return p
}

func (p person) get(key string) string { return sandbox.Getenv(p.env, key) }

// folder gives a variable's value, or else the usual path under a parent.
func (p person) folder(variable, parent, name string) string {
	return cmp.Or(p.get(variable), under(parent, name))
}

// saved reads a setting from one of the person's files, unless a command could have written it.
func (p person) saved(path, key string) string {
	real, err := filepath.EvalSymlinks(path)
	if err != nil || sandbox.Holds(p.workspace, path) || sandbox.Holds(p.workspace, real) {
		return ""
	}
	value := toolconf.Setting(real, key)
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		return under(p.home, rest)
	}
	return value
}

func (p person) goSetting(key string) string {
	if value := p.get(key); value != "" {
		return value
	}
	return p.saved(p.goEnv, key)
}

func (p person) npmSetting(key string) string {
	variable := "npm_config_" + strings.ReplaceAll(key, "-", "_")
	return cmp.Or(p.get(variable), p.get(strings.ToUpper(variable)), p.saved(under(p.home, ".npmrc"), key))
}

// javaFolder allows for Java, which takes the home folder from the system's list of users and not from HOME.
func (p person) javaFolder(variable, name string) string {
	usual, listed := under(p.home, name), under(toolconf.AccountHome(), name)
	if !isFolder(usual) && isFolder(listed) {
		usual = listed
	}
	return cmp.Or(p.get(variable), usual)
}

// cached describes a folder that lies among the other caches unless a variable moves it.
func (p person) cached(variable, parent, name string, contents ...rule) place {
	return place{
		path: p.folder(variable, parent, name), own: "own/cache/" + name, layered: whole(), contents: contents,
		redirect: set(variable), followsXDG: p.get(variable) == "" && parent == p.cache,
	}
}

func (c place) usedBy(programs, manifests string) place {
	c.programs, c.manifests = strings.Fields(programs), strings.Fields(manifests)
	return c
}

func (c place) needing(program string) place {
	c.needs = program
	return c
}

func whole() []string { return []string{"."} }

// set gives a redirect that puts the stand-in in one variable.
func set(variable string) func(string) []string {
	return func(own string) []string { return []string{variable + "=" + own} }
}

func under(dir, name string) string {
	if !filepath.IsAbs(dir) {
		return ""
	}
	return filepath.Join(dir, name)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
