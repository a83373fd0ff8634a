package gitguard

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/git"
)

// Sources are the files and folders from which git takes a checkout's hooks and settings,
// apart from those that every git folder has. They are absolute, and need not be real or exist.
type Sources struct {
	Hooks   []string
	Configs []string

	template string // New repositories get a copy of this folder.
}

// hookNames are those of githooks(5).
const hookNames = `applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg commit-msg
post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive post-update
reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman post-index-change
p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit`

// SourcesOf reads the person's config and a checkout's. For a folder with no repository, only place.Top is set.
func SourcesOf(place git.Place, env []string) Sources {
	config := git.ConfigReader{Home: sandbox.Getenv(env, "HOME")}
	for _, path := range personalConfigs(env) {
		config.Include(path)
	}
	if place.Own != "" {
		config.ReadCheckout(place)
	}
	r := sourceReader{place: place}
	r.Configs = config.Included
	r.template = sandbox.Getenv(env, "GIT_TEMPLATE_DIR")
	for _, setting := range config.Settings {
		r.take(setting)
	}
	if place.Own != "" {
		r.addLinksIn(place.Common + "/hooks")
	}
	if filepath.IsAbs(r.template) {
		r.Hooks = append(r.Hooks, r.template)
	}
	return r.Sources
}

func personalConfigs(env []string) []string {
	home := sandbox.Getenv(env, "HOME")
	return []string{
		cmp.Or(sandbox.Getenv(env, "GIT_CONFIG_SYSTEM"), "/etc/gitconfig"),
		cmp.Or(sandbox.Getenv(env, "XDG_CONFIG_HOME"), home+"/.config") + "/git/config",
		cmp.Or(sandbox.Getenv(env, "GIT_CONFIG_GLOBAL"), home+"/.gitconfig"),
	}
}

type sourceReader struct {
	Sources
	place git.Place
}

func (r *sourceReader) take(s git.Setting) {
	switch {
	case s.Value == "":
	case s.Key == "init.templatedir":
		r.template = s.Value
	case s.Key == "core.hookspath":
		r.addHooks(from(r.place.Top, s.Value))
		if r.place.Own != "" && filepath.IsLocal(s.Value) { // The hooks of a push run in the git folder.
			r.addHooks(r.place.Own + "/" + s.Value)
		}
	}
}

func (r *sourceReader) addHooks(dir string) {
	holdsMore := func(dir string) bool {
		dir = filepath.Clean(dir)
		return sandbox.Holds(dir, r.place.Top) || dir == r.place.Own
	}
	if holdsMore(dir) {
		for name := range strings.FieldsSeq(hookNames) {
			r.Hooks = append(r.Hooks, dir+"/"+name)
		}
		return
	}
	r.Hooks = append(r.Hooks, dir)
	r.addLinksIn(dir)
	if scripts := filepath.Dir(filepath.Clean(dir)); isHuskyFolder(dir) && !holdsMore(scripts) {
		r.Hooks = append(r.Hooks, scripts)
	}
}

// addLinksIn adds the hooks that are links, since the script that one leads to is the hook.
func (r *sourceReader) addLinksIn(dir string) {
	for _, entry := range readFolder(dir) {
		if entry.Type() == fs.ModeSymlink {
			r.Hooks = append(r.Hooks, dir+"/"+entry.Name())
		}
	}
}

// isHuskyFolder tells the folder of stubs that husky writes. Each runs the script of its name in the folder above.
func isHuskyFolder(dir string) bool {
	if filepath.Base(dir) != "_" {
		return false
	}
	_, err := os.Stat(dir + "/h")
	return err == nil
}

// from leaves ".." in place, so that it applies after any link.
func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + "/" + path
}
