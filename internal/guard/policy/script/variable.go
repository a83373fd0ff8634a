package script

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// harmless reports whether setting a variable leaves programs doing what their
// names say. By custom, those in lower case are a script's own.
func harmless(name string) bool {
	switch name {
	case "LANG", "LANGUAGE", "TZ", "TERM", "COLUMNS", "LINES", "CI", "DEBUG", "VERBOSE", "NO_COLOR", "FORCE_COLOR", "CLICOLOR",
		"GOOS", "GOARCH", "GOMAXPROCS", "CGO_ENABLED", "NODE_ENV", "RUST_LOG", "RUST_BACKTRACE", "REPLY",
		"PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHONHASHSEED", "GIT_OPTIONAL_LOCKS", "GIT_TERMINAL_PROMPT":
		return true
	}
	own := strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
	return strings.HasPrefix(name, "LC_") && !strings.Contains(name, "[") ||
		own && !strings.HasSuffix(name, "_proxy") && !strings.HasPrefix(name, "npm_")
}

func (w *walker) isSet(name string) bool { return slices.Contains(w.assigned, name) }

// set notes that the shell's own variable changes, to a value that is not known.
func (w *walker) set(name string) {
	w.forget(name)
	w.changed(name)
}

// changed notes the effects of setting a variable whose new value [walker.hold] already has.
func (w *walker) changed(name string) {
	w.consequences(name, word{})
	if !harmless(name) {
		w.note(Program, name+"=", "can change what later commands do")
	}
}

// assign gives a variable a value that is not followed to where it is used.
func (w *walker) assign(name string, value word) {
	w.forget(name)
	w.consequences(name, value)
}

// consequences follows what giving a variable a value can lead to.
func (w *walker) consequences(name string, value word) {
	switch name {
	case "HOME", "PWD", "TMPDIR", "CDPATH", "IFS", "GLOBIGNORE":
		if !w.isSet(name) {
			w.assigned = append(w.assigned, name)
		}
	case "BASH_ENV", "PS4", "PROMPT_COMMAND", "SHELLOPTS", "BASHOPTS", "BASH_ALIASES", "BASH_CMDS", "GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS":
		w.note(Opaque, name+"=", "can make later commands run others")
	case "PAGER", "EDITOR", "VISUAL", "MANPAGER", "GIT_PAGER", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "GIT_SSH_COMMAND", "GIT_EXTERNAL_DIFF", "GIT_ASKPASS":
		w.later(value)
	}
	if strings.HasPrefix(name, "BASH_FUNC_") || hidesCommand(name) || !value.unknown && hidesCommand(value.text) {
		w.note(Opaque, name+"=", "holds a command that the shell may run")
	}
}

// assignment walks NAME=VALUE, and gives its value.
func (w *walker) assignment(a *syntax.Assign) word {
	w.arithmetic(a.Index)
	value := plain("")
	if a.Value != nil {
		w.hold(a.Name.Value, w.values(a.Value)...)
		pattern, known := w.pattern(a.Value.Parts, false, w.dirs[0])
		value = plain(unescape(pattern))
		value.unknown = !known || a.Append || len(w.dirs) > 1 && strings.Contains(w.text(a.Value), "$")
		if value.unknown {
			value.shown = clip(w.text(a.Value), 80)
		}
	}
	if a.Array != nil {
		for _, elem := range a.Array.Elems {
			w.arithmetic(elem.Index)
			w.values(elem.Value)
		}
	}
	if a.Append || a.Array != nil || a.Index != nil || strings.ContainsAny(value.text, "*?[") {
		w.forget(a.Name.Value)
	}
	w.consequences(a.Name.Value, value)
	return value
}

// values walks and expands the words that are stored in a variable. Variables are
// followed only as far as writes, so any path among the words is judged here.
func (w *walker) values(words ...*syntax.Word) (all []word) {
	for _, source := range words {
		if source == nil || len(source.Parts) == 0 {
			continue
		}
		w.walkWord(source)
		for _, dir := range w.dirs {
			c := call{Command: Command{Dir: dir}}
			for _, value := range w.expand(source, dir) {
				all = append(all, value)
				if !value.unknown && hidesCommand(value.text) {
					w.note(Opaque, value.shown, "holds a command that the shell may run")
				}
				if len(value.text) < maxName && strings.Trim(value.text, "0123456789/") != "" {
					c.touch(Mention, value)
				}
			}
			c.Kind = ReadOnly
			w.emit(&c)
		}
	}
	return all
}

// declare walks export, local and their like.
func (w *walker) declare(decl *syntax.DeclClause) {
	c := call{Command: Command{Dir: w.dirs[0], args: []word{plain(decl.Variant.Value)}}}
	for _, a := range decl.Args {
		if a.Name == nil {
			w.walkWord(a.Value)
			words := w.expand(a.Value, c.Dir)
			c.args = append(c.args, words...)
			w.declared(&c, words)
			continue
		}
		value := w.assignment(a)
		c.args = append(c.args, word{text: a.Name.Value + "=" + value.text, shown: a.Name.Value + "=" + value.shown, unknown: value.unknown})
		c.stores(value)
		if !harmless(a.Name.Value) {
			c.alter()
		}
	}
	c.vague = true
	w.emit(&c)
}

// stores allows for declare, which expands a value again if it looks like an array.
func (c *call) stores(value word) {
	if strings.HasPrefix(value.text, "(") {
		c.raise(Opaque, "may expand its value twice")
	}
}

// declared follows the arguments of a builtin that names variables.
func (w *walker) declared(c *call, args []word) {
	for _, arg := range args {
		name, value, _ := strings.Cut(arg.text, "=")
		if isOption(name) && strings.Trim(name, "-raxgv") == "" {
			continue
		}
		if isOption(name) || arg.unknown {
			w.forget(everyVariable) // With an option such as -n, one name may stand for another.
		}
		c.stores(arg.part(value))
		w.assign(name, arg.part(value))
		if !harmless(name) || arg.unknown {
			c.alter()
			c.vague = true
		}
	}
}

const (
	everyVariable = "*"
	maxCandidates = 1024
	maxFollowed   = 8 // This bounds the expansions in one path, counting those in their values.
)

// hold adds to the values that a variable can have.
func (w *walker) hold(name string, values ...word) { w.held[name] = append(w.held[name], values...) }

// forget notes that a variable can have any value.
func (w *walker) forget(name string) { w.hold(name, word{unknown: true, fed: true}) }

// followVariables gives written paths their Candidates. It comes last, since in
// a loop or a function a later value can reach an earlier use.
func (w *walker) followVariables() {
	if w.held[everyVariable] != nil {
		return
	}
	left := maxWork / costPath
	for _, c := range w.commands {
		for i := range c.Paths {
			p := &c.Paths[i]
			if p.Use < Write || !p.word.unknown || p.dir == "" {
				continue
			}
			texts, ok := w.candidates(p.word, maxFollowed, &left)
			if !ok {
				continue
			}
			for _, text := range texts {
				p.Candidates = append(p.Candidates, join(p.dir, text))
				if fields := strings.Fields(text); len(fields) > 1 { // The variable may be unquoted.
					for _, field := range fields {
						p.Candidates = append(p.Candidates, join(p.dir, field))
					}
				}
			}
		}
	}
}

// candidates lists the texts that a word can have, or reports that it cannot.
func (w *walker) candidates(arg word, depth int, left *int) (texts []string, ok bool) {
	*left--
	if !arg.unknown {
		return []string{arg.text}, *left >= 0
	}
	before, rest, found := strings.Cut(arg.text, "$")
	isFollowable := found && !arg.fed && !arg.globbed && !strings.Contains(arg.text, "`")
	if !isFollowable || depth == 0 || *left < 0 {
		return nil, false
	}
	values, after := w.expansion(rest)
	for _, value := range values {
		value.text, value.globbed = before+value.text+after, value.globbed && value.unknown
		value.unknown = value.unknown || strings.Contains(after, "$")
		more, ok := w.candidates(value, depth-1, left)
		texts = append(texts, more...)
		if !ok || len(texts) > maxCandidates {
			return nil, false
		}
	}
	return texts, len(texts) > 0
}

// expansion gives the values of what follows a "$", and the text after it.
func (w *walker) expansion(text string) (values []word, after string) {
	for _, source := range []string{"(mktemp)", "(mktemp -d)"} {
		if after, ok := strings.CutPrefix(text, source); ok && w.functions["mktemp"] == nil && !w.isSet("TMPDIR") {
			return []word{plain(cmp.Or(w.Temp, "/tmp") + "/tmp.XXXXXXXXXX")}, after
		}
	}
	after = strings.TrimLeft(text, alphanumerics+"_")
	name := text[:len(text)-len(after)]
	if braced, ok := strings.CutPrefix(text, "{"); ok {
		name, after, _ = strings.Cut(braced, "}")
	}
	if !syntax.ValidName(name) {
		return nil, ""
	}
	return w.held[name], after
}

const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// Ending gives as much as is known of the end of an Unknown path's last name,
// and whether that is all of the name.
func (p Path) Ending() (end string, whole bool) {
	name := path.Base(p.word.text)
	switch ext := path.Ext(name); {
	case p.word.fed, p.word.globbed, strings.HasSuffix(name, "."):
	case !strings.ContainsAny(name, "$`"):
		return name, true
	case ext != "" && strings.Trim(ext[1:], alphanumerics) == "":
		return ext, false
	}
	return "", false
}
