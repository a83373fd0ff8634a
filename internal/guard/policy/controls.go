package policy

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/guard/policy/script"
	"github.com/belay/belay/internal/sandbox"
)

// protectControls restricts a write to a place from which belay or git takes settings or programs.
func (j *judge) protectControls(p *piece, at place) {
	if !controlsBelay(at.short) && !controlsGit(at.short) || j.Scratch(at.path) {
		return // Nothing outside the sandbox ever runs what is in scratch space.
	}
	why, remedy := gitWillRun(at), onlyWithWritePaths
	if controlsBelay(at.short) {
		why, remedy = at.short+" controls what belay runs", ", so no call may change it"
	}
	p.insists = why
	if j.Confined {
		p.forbidden = why + remedy
	}
}

// isStartupFile reports whether a place is one of [sandbox.StartupFiles], in a home that the workspace holds.
func (j *judge) isStartupFile(at place) bool {
	home, err := j.Files.Resolve(cmp.Or(sandbox.Getenv(j.Env, "HOME"), "~"))
	if err != nil || !sandbox.Holds(j.Files.Dir(), home) {
		return false
	}
	return slices.ContainsFunc(sandbox.StartupFiles(home), func(file string) bool {
		real, err := j.Files.Resolve(file)
		return err == nil && withinFold(real, at.path)
	})
}

const onlyWithWritePaths = ", so only a bash call that names it in write_paths may change it"

func gitWillRun(at place) string {
	return "the user's own git will run what is put in " + at.short + ", outside the sandbox"
}

// protectGitSources restricts a write to a place that controls git by a setting or by its
// neighbours, and not by its name. A command's write there is left to the sandbox.
func (j *judge) protectGitSources(p *piece, at place) (restricted bool) {
	if p.forbidden != "" || !sandbox.ControlsGit(j.Files, at.path) {
		return false
	}
	p.insists, p.forbidden = gitWillRun(at), gitWillRun(at)+onlyWithWritePaths
	return true
}

// onlyGitRestricts reports whether a place controls git, and is none of belay's own.
func (j *judge) onlyGitRestricts(at place) bool {
	return controlsGit(at.short) && !controlsBelay(at.short) && j.private(at) == "" && !j.Scratch(at.path)
}

// writePath gives the piece for an entry of a call's write_paths. An entry that
// controls git asks, unless an allow rule itself names such a path.
func (j *judge) writePath(at place) piece {
	p := beyondSandbox(j.tree(at, true, nil))
	j.noteAsked(p, at)
	if !j.onlyGitRestricts(at) && !j.protectGitSources(&p, at) {
		return p
	}
	covers := p.match
	p.forbidden, p.asks, p.insists = "", p.insists, ""
	p.match = func(r Rule) match {
		if r.effect == Allow && !controlsGit(r.base+"/"+r.pattern) {
			return no
		}
		return covers(r)
	}
	return p
}

// leavesToSandbox reports whether a command may try to write a place that controls git.
func (j *judge) leavesToSandbox(at place, path script.Path) bool {
	if !j.Confined || !j.onlyGitRestricts(at) {
		return false
	}
	// The sandbox tells a harmless setting from one that runs code, and an entry of write_paths has a finding of its own.
	isAskedFor := slices.ContainsFunc(j.request.Access.WritePaths, func(asked string) bool {
		return withinFold(asked, at.path) && controlsGit(j.at(asked).short)
	})
	isRepository := strings.HasSuffix(at.short, "/.git") || strings.Contains("/"+at.short, "/.git/modules/")
	dropsClone := path.Removed && isRepository && at.inside
	return path.Setting || isAskedFor || dropsClone
}

// Controls reports whether a file or folder of this name is git's or belay's own, on any file system.
func Controls(name string) bool {
	name = strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) { // HFS+ ignores these characters.
			return -1
		}
		return r
	}, fold(name))
	name = strings.TrimRight(name, ". ") // Windows ignores dots and spaces at the end.
	return name == ".git" || name == "git~1" || name == ".belay"
}

// CredentialName reports whether a file's name says that it holds secrets.
func CredentialName(path string) bool {
	path = fold(path)
	name := filepath.Base(path)
	ext := filepath.Ext(name)
	switch ext {
	case ".example", ".sample", ".template", ".dist", ".tmpl", ".defaults", ".schema", ".pub", ".md":
		return false
	case ".key", ".p12", ".pfx", ".p8", ".ppk", ".jks", ".keystore", ".kdbx":
		return true
	case ".pem":
		public := strings.Contains(name, "cert") || strings.Contains(name, "chain") || strings.Contains(name, "pub") || name == "ca.pem"
		return !public || strings.Contains(name, "priv")
	}
	switch name {
	case ".envrc", ".netrc", ".git-credentials", ".pgpass", ".pypirc", ".htpasswd", ".vault-token", "credentials.json":
		return true
	case "environ":
		return strings.HasPrefix(path, "/proc/")
	}
	if isDotEnv(name) {
		return true
	}
	isSSHKey := slices.ContainsFunc([]string{"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"}, func(start string) bool { return strings.HasPrefix(name, start) })
	return isSSHKey && (ext == "" || ext == ".bak" || ext == ".old")
}

// isDotEnv reports whether a file is named like those from which programs load their variables.
func isDotEnv(path string) bool {
	name := fold(filepath.Base(path))
	variant, ok := strings.CutPrefix(name, ".env")
	return strings.HasSuffix(name, ".env") || ok && strings.ContainsAny(variant[:1], ".-_~")
}

// controlsBelay reports whether belay takes settings or programs from a path.
func controlsBelay(path string) bool {
	return slices.Contains(strings.Split(fold(path), "/"), ".belay")
}

// controlsGit reports whether git takes settings or programs from a path, so
// that whoever writes there acts later, outside the sandbox.
func controlsGit(path string) bool {
	names := strings.Split(fold(path), "/")
	for i, name := range names {
		if name == ".git" && controlsGitFolder(names[i+1:]) {
			return true
		}
	}
	return false
}

// controlsGitFolder is [controlsGit] for the names below a ".git".
func controlsGitFolder(names []string) bool {
	if len(names) == 0 {
		return true
	}
	isControl := func(name string) bool {
		return slices.Contains([]string{"hooks", "config", "config.worktree", "commondir", "gitdir"}, name)
	}
	if names[0] == "modules" || names[0] == "worktrees" {
		return len(names) <= 2 || slices.ContainsFunc(names, isControl)
	}
	return isControl(names[0])
}
