package policy

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/guard/policy/script"
)

// scratchDir stands for the $TMPDIR of a confined command.
const scratchDir = "/tmp"

// script adds the findings on a shell command.
func (j *judge) script() {
	setting := script.Setting{Files: j.Files, Home: j.home}
	if j.Confined {
		setting.Temp = scratchDir
	}
	commands := script.Commands(j.request.Command, setting)
	for i := range commands {
		j.command(&commands[i])
	}
	if len(j.findings) == 0 { // Rules on the tool still apply.
		j.add(piece{subject: j.request.Tool, runs: "it runs no command", grant: callGrant(j.request.Tool, j.request.Input)})
	}
}

// command adds the finding on a command, on a write by a redirect, and on other paths that do not just run.
func (j *judge) command(c *script.Command) {
	var paths []piece
	writes, allowed := 0, 0
	for _, path := range c.Paths {
		p, ok := j.shellPath(path)
		if !ok {
			continue
		}
		if path.Use >= script.Write && c.Kind != script.ReadOnly && c.Named() {
			writes++
			if _, fit := j.rule(Allow, p); fit == yes {
				allowed++
			}
			if p.ordinary {
				p.asks = "" // The command's own finding covers this path.
			}
		}
		paths = append(paths, p)
	}
	if c.Named() || c.Kind != script.ReadOnly {
		p := j.commandPiece(c)
		if c.Kind == script.Edits && writes > 0 && allowed == writes {
			p.asks, p.runs = "", "allow rules cover all that it changes"
		}
		j.add(p)
	}
	redirects := !c.Named() && slices.ContainsFunc(c.Paths, func(path script.Path) bool { return path.Use >= script.Write })
	for _, p := range paths {
		if finding, grant := j.decide(p); finding.Effect != Allow || p.asks != "" || redirects {
			j.record(finding, grant)
		}
	}
}

func (j *judge) commandPiece(c *script.Command) piece {
	p := piece{subject: c.Text, match: func(r Rule) match { return j.matchCommand(r, c) }}
	switch {
	case c.Kind == script.ReadOnly && len(c.Outputs) > 0:
		p.runs = "its output is written to " + strings.Join(c.Outputs, " and ")
	case c.Kind == script.ReadOnly:
		p.runs = "it only reads"
	case j.Mode == ModeAuto && j.destroys(c) == "":
		p.runs = "the sandbox confines it"
	case j.undoable() && len(j.request.Access.WriteHosts)+len(j.request.Access.SSHHosts) > 0:
		p.runs = "undo cannot take back what it sends"
	case j.undoable():
		p.runs = "the sandbox confines it, and undo can take back what it changes"
	default:
		p.asks = c.Text + " " + cmp.Or(j.destroys(c), c.Why)
	}
	// Most commands just run, and need no folder resolved for a grant.
	if c.Dir != "" && (p.asks != "" || len(j.Rules) > 0) {
		dir := j.at(j.real(c.Dir))
		if c.Exact {
			p.grant = commandGrant(c.Text, dir)
		}
		if c.Routine != "" && dir.inside {
			p.broad = "bash(" + c.Routine + ")"
		}
	}
	return p
}

func (j *judge) matchCommand(r Rule, c *script.Command) match {
	switch {
	case r.kind == commandRule && r.effect == Allow:
		return matchIf(c.Is(r.words))
	case r.kind == commandRule:
		switch does, might := c.Resembles(r.words); {
		case does:
			return yes
		case might:
			return maybe
		}
	case r.effect != Allow && r.applies(true):
		fit := no
		for _, path := range c.Paths {
			if path.Unknown && path.Use >= script.Write {
				fit = max(fit, j.matchUnknown(r, path))
			}
		}
		if fit == maybe && j.enforcesWrites() {
			return no
		}
		return fit
	}
	return no
}

// matchUnknown gives how well an ask or deny rule fits a write to a path that is not known beforehand.
func (j *judge) matchUnknown(r Rule, path script.Path) match {
	names := slices.Clone(path.Candidates)
	if path.Use == script.Create { // A folder gains only the last name of what is copied into it.
		for _, name := range path.Candidates {
			names = append(names, filepath.Dir(path.Name)+"/"+filepath.Base(name))
		}
	}
	for _, name := range names {
		p, ok := j.shellPath(script.Path{Name: name, Use: path.Use, Tree: path.Tree})
		if ok && p.match(r) != no {
			return maybe // The script may never give the path that value.
		}
	}
	if len(path.Candidates) > 0 || path.Use == script.Create && !j.isFolder(filepath.Dir(j.real(path.Name))) {
		return no
	}
	if r.base == "" && !path.Tree {
		// A rule with no folder is about names. A name that is wholly known is judged with its path.
		end, whole := path.Ending()
		ext := filepath.Ext(r.pattern)
		hasPlainExt := ext != "" && !strings.ContainsAny(ext, `*?]}\`)
		if whole || end != "" && hasPlainExt && fold(ext) != fold(end) {
			return no
		}
	}
	return maybe
}

// destroys says how a command could lose work that a scan would not bring back, if its text shows that.
func (j *judge) destroys(c *script.Command) string {
	isScratch := func(name string) bool { return j.Scratch(j.real(name)) }
	isWork := func(name string) bool { return !isScratch(name) || withinFold(j.real(name), j.workspace) }
	var leaves, arrives, removesWork bool
	for _, path := range c.Paths {
		names := path.Candidates
		if len(names) == 0 {
			names = []string{path.Name}
		}
		leaves = leaves || path.Leaves && slices.ContainsFunc(names, isWork)
		arrives = arrives || path.Arrives && slices.ContainsFunc(names, isScratch)
		if c.Kind == script.Dangerous && !removesWork {
			removesWork = !path.Removed || path.Unknown || isWork(path.Name)
		}
	}
	onlyClearsScratch := c.Kind == script.Dangerous && len(c.Paths) > 0 && !removesWork
	switch {
	case c.Kind >= script.Dangerous && !onlyClearsScratch:
		return c.Why
	case leaves && arrives:
		return "moves work to the session's temporary files, which go when it parks or ends"
	}
	return ""
}

// shellPath gives the piece for a path in a command, and false if there is nothing to judge.
func (j *judge) shellPath(path script.Path) (piece, bool) {
	named, write := j.at(j.absolute(path.Name)), path.Use >= script.Write
	if !strings.Contains(path.Name, "..") && harmlessDevice(named.path, write) {
		return piece{}, false
	}
	at := j.at(j.real(path.Name))
	if strings.Contains(path.Name, "/proc/") && !named.inside && at.inside {
		at = named // "/proc/self" means belay here, but would mean the command when it runs.
	}
	if path.Use == script.Create && !j.isFolder(filepath.Dir(at.path)) {
		return piece{}, false
	}
	p := j.usePath(at, path)
	if named != at {
		p = j.alsoNamed(p, named, path)
	}
	// An argument that names no file was probably not meant as a path.
	mayMatter := p.forbidden == "" && (p.asks != "" || len(j.Rules) > 0)
	if path.Use == script.Mention && mayMatter && !j.exists(at.path) {
		return piece{}, false
	}
	if path.Unknown {
		p.grant = ""
	} else if write {
		j.noteAsked(p, at)
	}
	return p, true
}

func (j *judge) usePath(at place, path script.Path) piece {
	write := path.Use >= script.Write
	p := j.path(at, write)
	if path.Tree {
		p = j.tree(at, write, path.Skips)
	}
	if p.insists != "" && j.leavesToSandbox(at, path) {
		p.insists, p.forbidden = "", ""
	}
	asking := j.Mode == ModeAsk || j.Mode == ModeNone
	readsAll := path.Tree && path.Use == script.Read && !path.SkipsHidden
	switch {
	case path.Use == script.Run, path.Use == script.Inspect && (at.inside || j.readsOutside()) && !j.userCredential(at):
		p.asks = ""
	case p.asks == "":
		if asking && !j.readsOutside() && readsAll && j.exposes(at, path) {
			p.asks = "reading all of " + at.short + " may show credentials"
		}
	case j.Mode != ModeAuto || j.userCredential(at):
	case path.Loads && at.inside && isDotEnv(at.path):
		p.asks, p.runs = "", "it gives the project's variables to a program"
	case write && j.undoable():
		p.asks = ""
		if !at.inside && !j.Scratch(at.path) {
			p.runs = "the sandbox decides, and a path outside the workspace needs write_paths"
		}
	}
	return p
}

// alsoNamed also judges a path by the name that it was reached by, since a link can
// be all that is called .env or .git/hooks.
func (j *judge) alsoNamed(p piece, named place, path script.Path) piece {
	other, byTarget := j.usePath(named, path), p.match
	p.forbidden, p.insists = cmp.Or(p.forbidden, other.forbidden), cmp.Or(p.insists, other.insists)
	if other.asks != "" && j.credential(named) {
		p.asks, p.ordinary = other.asks, false
	}
	p.match = func(r Rule) match {
		if r.effect == Allow {
			return byTarget(r)
		}
		return max(byTarget(r), other.match(r))
	}
	return p
}

func harmlessDevice(path string, write bool) bool {
	switch path {
	case "/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2":
		return true
	case "/dev/stdin", "/dev/zero", "/dev/random", "/dev/urandom":
		return !write
	}
	return false
}

// exists reports whether a path exists, even if it cannot be opened, as a socket cannot.
func (j *judge) exists(path string) bool {
	f, err := j.Files.Open(path)
	if err == nil {
		_ = f.Close()
	}
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) && !errors.Is(err, syscall.ENAMETOOLONG)
}

func (j *judge) isFolder(path string) bool {
	folder, _ := script.OpenFolder(j.Files, path)
	if folder != nil {
		_ = folder.Close()
	}
	return folder != nil
}

// These keep the searches for one request to some tens of milliseconds.
const (
	maxVisited = 50_000 // This counts the entries of folders.
	costFolder = 8      // Opening a folder counts as this many entries.
)

// search reports whether a folder holds a wanted entry, or is too large to rule that out. It follows no link.
func (j *judge) search(at place, deep bool, skips func(fs.DirEntry) bool, wanted func(place, fs.DirEntry) bool) bool {
	folder, _ := script.OpenFolder(j.Files, at.path)
	if folder == nil {
		return false // A command could not open it either.
	}
	defer folder.Close()
	for j.visited += costFolder; j.visited <= maxVisited; {
		entries, err := folder.ReadDir(512)
		j.visited += len(entries)
		for _, e := range entries {
			if skips != nil && skips(e) {
				continue
			}
			below := j.at(filepath.Join(at.path, e.Name()))
			if wanted(below, e) || deep && e.IsDir() && j.search(below, deep, skips, wanted) {
				return true
			}
		}
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
	}
	return true
}

// exposes reports whether reading all of a folder may show a file that would ask
// if it were named. Most such files are at the top, so only a command that opens links,
// which can lead anywhere, is worth a full search.
func (j *judge) exposes(at place, path script.Path) bool {
	return j.search(at, path.Follows, path.Skips, func(file place, e fs.DirEntry) bool {
		if e.Type()&fs.ModeSymlink != 0 {
			return path.Follows
		}
		if e.IsDir() || !j.credential(file) {
			return false
		}
		finding, _ := j.decide(j.path(file, false))
		return finding.Effect != Allow
	})
}
