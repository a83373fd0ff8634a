package script

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxName is the longest path that systems accept.
const maxName = 4096

// call is a command while the walker works out what it does.
type call struct {
	Command
	env      string // These are the assignments before the command, as they are shown.
	vague    bool   // The command's text does not say all that it does.
	inert    bool   // No argument could make the command do more than it does.
	external bool   // A program starts the command, so it is no function or builtin.
	piped    bool   // The command's input is a pipe.
}

// raise sets the command's kind and its reason, unless the kind is as high already.
func (c *call) raise(kind Kind, why string) {
	if kind > c.Kind {
		c.Kind, c.Why = kind, why
	}
}

func (c *call) program() { c.raise(Program, "is not known to be read-only") }

func (c *call) alter() {
	c.altered = true
	c.raise(Program, "has a variable or setting that can change what runs")
}

func (c *call) touch(use Use, words ...word) { c.touchAs(Path{Use: use}, words...) }

// touchAs adds a copy of p for the path in each word, and returns the copies.
func (c *call) touchAs(p Path, words ...word) []Path {
	start := len(c.Paths)
	for _, w := range words {
		if w.text == "" || w.pipe || len(w.text) > maxName {
			continue
		}
		p.Name, p.dir, p.word = join(cmp.Or(c.Dir, "."), w.text), c.Dir, w
		p.Unknown = w.unknown || c.Dir == "" && !path.IsAbs(w.text)
		if p.Unknown {
			c.raise(Program, "uses a path that is not known beforehand")
		}
		c.Paths = append(c.Paths, p)
	}
	return c.Paths[start:]
}

// mention takes any argument for a path, also after "=" or "@".
func (c *call) mention(words []word) {
	for n, w := range words {
		if !isOption(w.text) {
			c.touch(Mention, w)
		}
		if i := strings.LastIndexAny(w.text, "=@"); i >= 0 {
			c.touch(Mention, w.part(w.text[i+1:]))
		}
		if option, file, attached := strings.Cut(w.text, "="); attached && listed(envFileOptions, option) {
			c.loads(w.part(file))
		} else if n > 0 && listed(envFileOptions, words[n-1].text) {
			c.loads(w)
		}
	}
}

// envFileOptions name a file of variables to Node, Deno, Bun, uv and others.
const envFileOptions = "--env-file --env-file-if-exists"

// loads marks the path that was just added for a word as a file of variables.
func (c *call) loads(file word) {
	if last := len(c.Paths) - 1; last >= 0 && c.Paths[last].word.text == file.text {
		c.Paths[last].Loads = true
	}
}

// emit completes a command and lists it.
func (w *walker) emit(c *call) {
	if !c.Named() && len(c.Paths) == 0 {
		return
	}
	cost := costCommand + len(c.args)*costWord
	for _, p := range c.Paths {
		cost += costPath + len(p.Name) + costWord*strings.Count(p.Name, "/")
	}
	if !w.spend(cost) {
		return
	}
	if c.Named() {
		unknown := anyUnknown(c.args) || c.Dir == ""
		if unknown && !c.inert {
			c.raise(Program, "has an argument or a folder that is not known beforehand")
		}
		if unknown || c.vague || c.altered || c.Kind != Program {
			c.Routine = ""
		}
		text := w.input.before + c.env + show(c.args) + w.input.after
		c.Text = clip(text, maxShown)
		hasPipe := slices.ContainsFunc(c.args, func(w word) bool { return w.pipe })
		c.Exact = !unknown && !c.vague && !w.input.vague && c.Kind != Opaque && c.Text == text && !hasPipe
	}
	w.commands = append(w.commands, c.Command)
}

func show(args []word) string {
	var b strings.Builder
	for _, arg := range args {
		if arg.shown != "" && b.Len() <= maxShown {
			if b.Len() > 0 {
				b.WriteByte(' ')
			}
			b.WriteString(arg.shown)
		}
	}
	return b.String()
}

// simple walks a simple command from each folder that the shell may be in.
func (w *walker) simple(cmd *syntax.CallExpr) (failed dirs) {
	for _, arg := range cmd.Args {
		w.walkWord(arg)
	}
	var base call
	before := w.assigned
	for _, a := range cmd.Assigns {
		if value := w.assignment(a); len(cmd.Args) == 0 {
			w.changed(a.Name.Value)
		} else {
			base.setEnv(a.Name.Value, value)
		}
	}
	during := w.assigned
	var succeeded dirs
	for _, dir := range w.dirs {
		c := base
		c.Dir = dir
		w.assigned = before // A command's own variables do not bear on its arguments.
		for _, arg := range cmd.Args {
			c.args = append(c.args, w.expand(arg, dir)...)
		}
		w.assigned, w.dirs, w.stuck = during, dirs{dir}, false
		w.run(&c)
		during = w.assigned
		succeeded, failed = succeeded.with(w.dirs), failed.with(w.dirs)
		if w.stuck {
			failed = failed.with(dirs{dir})
		}
	}
	w.dirs = succeeded
	return failed
}

func (c *call) setEnv(name string, value word) {
	c.env = clip(c.env+name+"="+value.shown+" ", maxShown)
	c.vague = c.vague || value.unknown
	pager := (name == "PAGER" || name == "GIT_PAGER") && (value.text == "cat" || value.text == "")
	if !harmless(name) && !pager && name != "IFS" {
		c.alter()
	}
}

// run works out a command, and those that it runs in turn.
func (w *walker) run(c *call) {
	defer w.leave()
	if !w.enter() || !c.Named() {
		return
	}
	c.piped = w.input.stream
	first := c.args[0]
	name := programName(first.text)
	if first.unknown || first.globbed || first.pipe {
		c.raise(Opaque, "runs a program that is not known beforehand")
	}
	if dir, base := path.Split(first.text); base != name || dir != "" {
		c.external = true
		if base != name || !listed("/bin/ /usr/bin/ /sbin/ /usr/sbin/ /usr/local/bin/ /opt/homebrew/bin/", dir) {
			c.program()
			c.touch(Run, first)
		}
	}
	if f := w.functions[first.text]; f != nil && !c.external {
		w.invoke(first.text, f)
	}
	if w.wrapper(c, name) {
		return
	}
	if args := c.args[1:]; !w.builtin(c, name, args) && !c.reader(name, args) && !w.writer(c, name, args) {
		w.other(c, name, args)
	}
	w.emit(c)
}
