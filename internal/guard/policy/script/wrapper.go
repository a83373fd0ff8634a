package script

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// wrapper handles a program whose job is to run other commands, and reports
// whether this is one. The wrapper is listed first, and then what it runs.
func (w *walker) wrapper(c *call, name string) bool {
	args := c.args[1:]
	switch name {
	case "bash", "sh", "dash", "ash", "zsh", "ksh", "fish", "csh", "tcsh":
		w.shell(c, name, args)
	case "eval":
		c.inert = true
		w.emit(c)
		if code := joined(leadingOptions(args, "").operands); c.external {
			w.later(code)
		} else {
			w.code(code)
		}
	case "trap", "alias":
		w.deferred(c, name, args)
	case "find":
		w.find(c, args)
	case "env":
		w.env(c, args)
	case "xargs":
		w.xargs(c, args)
	case "watch":
		c.program()
		w.emit(c)
		w.later(joined(leadingOptions(args, "n interval").operands))
	case "su", "runuser", "script", "flock":
		c.program()
		if name == "su" || name == "runuser" {
			c.raise(Dangerous, "runs as another user")
		}
		w.runner(c)
		for _, code := range readOptions(args, "c command").values("c command") {
			w.later(code)
		}
	case "strace", "ltrace", "taskset", "chrt", "unshare", "nsenter", "chroot", "setpriv", "prlimit", "valgrind", "xvfb-run",
		"caffeinate", "fakeroot", "unbuffer", "bunx", "uvx":
		w.runner(c)
	case "npx":
		w.runner(c)
		w.shellOption(args)
	case "parallel":
		c.raise(Opaque, "builds commands from its input")
		w.runner(c)
	case "uv", "poetry", "pipenv", "pdm", "hatch", "conda", "bundle", "npm", "pnpm", "yarn", "direnv", "mise":
		return w.manager(c, name, args)
	default:
		return w.prefix(c, name, args)
	}
	return true
}

// prefix handles the wrappers that take options and then a command.
func (w *walker) prefix(c *call, name string, args []word) bool {
	var valued, flags string
	external := true
	switch name {
	case "command", "builtin":
		flags, external = "p v V", false
	case "--": // The parser leaves this word after the keyword "time".
		external = false
	case "exec":
		valued, flags = "a", "c l"
	case "nohup", "busybox", "setsid":
		flags = "f w c fork wait"
		c.program() // Nohup can write nohup.out, and the others change how a command runs.
	case "time":
		valued, flags = "f o format output", "p v a l portability verbose append"
	case "nice":
		valued, flags = "n adjustment", "0 1 2 3 4 5 6 7 8 9"
	case "ionice":
		valued, flags = "c n class classdata", "t"
	case "stdbuf":
		valued = "i o e input output error"
	case "timeout":
		valued, flags = "s k signal kill-after", "v foreground preserve-status verbose"
	case "sudo", "doas", "pkexec":
		valued, flags = "u g p user group prompt", "n E H S k b non-interactive preserve-env"
		c.raise(Dangerous, "runs as another user")
	default:
		return false
	}
	o := leadingOptions(args, valued)
	switch {
	case name == "timeout":
		o.shift()
	case name == "time":
		c.touch(Write, o.values("o output")...)
	case name == "command" && o.has("v V"):
		o.operands = nil
	case name == "exec" && (len(o.operands) == 0 || len(o.given) > 0):
		c.program() // The redirects of exec last, and its -a picks the applet of a multi-call program.
		c.vague = true
	}
	inner := c.inner(o.operands, external)
	if name == "sudo" {
		w.takeEnv(&inner)
	}
	w.wrap(c, &inner, o.only(valued+" "+flags))
	return true
}

// inner returns the call for the command that a wrapper runs.
func (c *call) inner(args []word, external bool) call {
	inner := call{env: c.env, vague: c.vague, external: c.external || external}
	inner.Dir, inner.args = c.Dir, args
	if c.altered {
		inner.alter()
	}
	return inner
}

// wrap lists a wrapper and walks its command. Understood says whether all the wrapper's options were.
func (w *walker) wrap(c, inner *call, understood bool) {
	own := max(len(c.args)-len(inner.args), 1)
	c.inert = true
	if !understood {
		c.raise(Opaque, "has an option that is not understood")
		c.loose = true
	}
	for _, arg := range c.args[:own] {
		if !arg.unknown && !arg.globbed {
			continue
		}
		kind := Opaque
		if name, _, ok := strings.Cut(arg.text, "="); ok && syntax.ValidName(name) {
			kind = Program
		}
		c.raise(kind, "has an argument that is not known beforehand")
	}
	w.emit(c)
	inner.forms = []form{{c.args, own}}
	for _, f := range c.forms[:min(len(c.forms), maxDirs)] {
		inner.forms = append(inner.forms, form{f.args, f.own + own})
	}
	w.run(inner)
}

// takeEnv moves leading NAME=VALUE arguments into a command's environment.
func (w *walker) takeEnv(c *call) {
	for c.Named() {
		name, text, ok := strings.Cut(c.args[0].text, "=")
		if !ok {
			return
		}
		value := plain(text)
		value.unknown = c.args[0].unknown
		w.assign(name, value)
		c.setEnv(name, value)
		if value.unknown {
			c.alter() // An unquoted value may split into more words.
		}
		c.args = c.args[1:]
	}
}

func (w *walker) env(c *call, args []word) {
	o := leadingOptions(args, "u C S unset chdir split-string")
	if len(o.operands) > 0 && o.operands[0].text == "-" {
		o.shift()
	}
	inner := c.inner(o.operands, true)
	for _, dir := range o.values("C chdir") {
		c.touch(Inspect, dir)
		inner.Dir = moved(c.Dir, dir)
	}
	w.takeEnv(&inner)
	if !inner.Named() {
		c.raise(Program, "prints the environment")
	}
	w.wrap(c, &inner, o.only("i u C 0 v ignore-environment unset chdir null"))
	for _, code := range o.values("S split-string") {
		w.later(code)
	}
}

func (w *walker) xargs(c *call, args []word) {
	const valued = "a d E I L n P s arg-file delimiter max-args max-procs max-chars"
	o := leadingOptions(args, valued)
	c.touch(Read, o.values("a arg-file")...)
	if len(o.operands) == 0 {
		o.operands = []word{plain("echo")}
	}
	inner := c.inner(o.operands, true)
	if marks := o.values("I"); len(marks) > 0 {
		inner.args = filledIn(inner.args, marks[len(marks)-1].text)
	}
	if !o.has("I") || o.has("L n max-args") { // These options can cancel -I.
		more := word{text: "...", shown: "...", unknown: true, fed: true}
		c.args, inner.args = append(slices.Clip(c.args), word{}), append(slices.Clip(inner.args), more)
	}
	w.wrap(c, &inner, o.only(valued+" 0 r t x null no-run-if-empty verbose exit"))
}

// filledIn marks the words in which a program replaces a mark.
func filledIn(args []word, mark string) []word {
	args = slices.Clone(args)
	for i := range args {
		if strings.Contains(args[i].text, mark) {
			args[i].unknown, args[i].fed = true, true
		}
	}
	return args
}

// runner handles a program that runs a command from somewhere in its arguments.
func (w *walker) runner(c *call) {
	c.program()
	c.loose = true
	c.mention(c.args[1:])
	w.emit(c)
	for i := 1; i < min(len(c.args), maxLoose); i++ {
		if !listed(runnerTargets, family(c.args[i].text)) {
			continue
		}
		inner := c.inner(c.args[i:], true)
		w.run(&inner)
		// After an option the name may be only its value, as in "--with git".
		if before := c.args[i-1].text; !isOption(before) || before == "--" || strings.Contains(before, "=") {
			return
		}
	}
}

// runnerTargets are the programs that are worked out wherever a runner names them.
const runnerTargets = "rm mv cp tee sed perl git find dd chmod chown sudo shred bash sh dash zsh env xargs " +
	"python twine npm npx pnpm yarn cargo gem poetry uv"

// manager handles a package manager's subcommands that run a command, and
// reports whether this is one.
func (w *walker) manager(c *call, name string, args []word) bool {
	verbs := "exec run"
	if listed("npm pnpm yarn mise", name) {
		verbs = "exec x dlx"
	}
	i := subcommand(args, verbs)
	if i < 0 || i == len(args)-1 {
		return false
	}
	c.publishes(name, args)
	w.runner(c)
	if listed("npm pnpm mise", name) {
		w.shellOption(slices.Delete(slices.Clone(args), i, i+1))
	} else if name == "yarn" && args[i].text == "exec" {
		w.later(joined(args[i+1 : i+2]))
	}
	return true
}

// shellOption walks the script that npx and its like take with -c.
func (w *walker) shellOption(args []word) {
	const scripts = "c call command shell-mode"
	for len(args) > 0 {
		o := leadingOptions(args, scripts)
		for _, code := range o.values(scripts) {
			w.later(code)
		}
		// The operand is the program, unless it is an option's value or a tool's version.
		last := len(o.given) - 1
		if first := o.shift(); !strings.Contains(first.text, "@") && (last < 0 || o.given[last].listed || o.given[last].among("y yes")) {
			return
		}
		args = o.operands
	}
}

func (w *walker) find(c *call, args []word) {
	var roots []word
	for len(args) > 0 && listed("-H -L -P -E -x", args[0].text) {
		args = args[1:]
	}
	for len(args) > 0 && !isOption(args[0].text) && !listed("( !", args[0].text) {
		roots, args = append(roots, args[0]), args[1:]
	}
	if len(roots) == 0 {
		roots = []word{plain(".")}
		if len(args) > 0 && (listed("-- -D -f -s -d -X", args[0].text) || strings.HasPrefix(args[0].text, "-O")) {
			c.program() // The roots come after these options.
			c.mention(args)
		}
	}
	use, follows := Inspect, false
	var inners []call
	for i := 0; i < len(args); i++ {
		switch action := args[i].text; action {
		case "-delete":
			c.raise(Dangerous, "deletes what it finds")
			use = Write
		case "-fprint", "-fprint0", "-fprintf", "-fls":
			c.raise(Edits, "writes a file")
			c.touch(Write, args[i+1:min(i+2, len(args))]...)
		case "-files0-from":
			c.program()
			c.touch(Read, args[i+1:min(i+2, len(args))]...)
		case "-exec", "-execdir", "-ok", "-okdir":
			start := i + 1
			for i++; i < len(args) && args[i].text != ";" && (args[i].text != "+" || args[i-1].text != "{}"); {
				i++
			}
			inner := c.inner(filledIn(args[start:i], "{}"), true)
			if action == "-exec" && readsFound(args[start:i]) {
				// What is found is judged as a tree below, so a root can stand for it.
				inner.args[len(inner.args)-1], inner.vague = word{text: roots[0].text, shown: "{}"}, true
				follows = true
			} else {
				c.raise(Program, "runs a command on what it finds")
			}
			use = max(use, Read)
			if strings.HasSuffix(action, "dir") {
				inner.Dir = ""
			}
			inners = append(inners, inner)
		}
	}
	if hasWord(c.args, "-L -follow") {
		c.raise(Program, "follows links")
	}
	paths := c.touchAs(Path{Use: use, Tree: use != Inspect, Follows: follows}, roots...)
	for i := 0; i < len(paths) && c.Kind == ReadOnly; i++ {
		paths[i].Skips = findSkips(args)
	}
	w.emit(c)
	for i := range inners {
		w.run(&inners[i])
	}
}

// moved gives the folder that a program changes to, or "" if that is not known.
func moved(dir string, to word) string {
	if to.unknown || dir == "" && !strings.HasPrefix(to.text, "/") {
		return ""
	}
	return join(dir, cmp.Or(to.text, "."))
}
