package script

import (
	"path"
	"slices"
	"strings"
)

// safeShellOptions are those of "set -o" that leave commands meaning what they say.
const safeShellOptions = "errexit nounset pipefail xtrace verbose errtrace"

// builtin handles the shell's own commands, and reports whether this is one.
func (w *walker) builtin(c *call, name string, args []word) bool {
	switch name {
	case "echo", "true", "false", ":", "pwd", "exit", "return", "break", "continue", "shift", "type":
		c.inert = true
		c.inspectGlobs(args)
	case "printf":
		c.inert = len(args) > 0 && !args[0].unknown && !isOption(args[0].text) && !assigningFormat(args[0].text)
		c.inspectGlobs(args)
		if o := leadingOptions(args, "v"); !c.inert {
			w.declared(c, o.values("v"))
			if len(o.operands) > 0 && assigningFormat(o.operands[0].text) {
				w.declared(c, o.operands[1:])
			}
		}
	case "test", "[":
		for i := 1; i < len(args); i++ {
			if op := args[i-1].text; op == "-v" || op == "-R" {
				w.declared(c, args[i:i+1])
			} else if listed("-e -f -d -r -w -x -s -L -h", op) {
				c.touch(Inspect, args[i])
			}
		}
	case "read":
		o := leadingOptions(args, "a d i n N p t u")
		w.declared(c, append(o.values("a"), o.operands...))
	case "export", "declare", "typeset", "local", "readonly", "unset":
		w.declared(c, args)
	case "let", "mapfile", "readarray", "getopts":
		c.alter()
		w.declared(c, args)
		for _, code := range readOptions(args, "C").values("C") {
			w.later(code)
		}
	case "wait":
		if hasOption(args, "-p") {
			w.declared(c, args)
		}
	case "set", "shopt":
		w.shellOptions(c, name, args)
	case "source", ".":
		c.program()
		if len(args) > 0 {
			c.scriptFile(args)
			c.loads(args[0])
		}
	case "hash", "enable", "fc", "compgen", "complete", "bind":
		c.program()
		if len(args) > 0 && (name != "hash" || hasOption(args, "-p")) {
			c.raise(Opaque, "can run or rename other commands")
		}
	case "cd", "pushd", "popd":
		w.cd(c, name, args)
	default:
		return false
	}
	return true
}

// assigningFormat reports whether a format has %n, which sets a variable.
func assigningFormat(format string) bool {
	return slices.ContainsFunc(strings.Split(format, "%")[1:], func(directive string) bool {
		return strings.HasPrefix(strings.TrimLeft(directive, "-+ #'0123456789.*hjlLtz"), "n")
	})
}

// inspectGlobs notes the matches of globs, for a command that opens no file but can print their names.
func (c *call) inspectGlobs(args []word) {
	for _, arg := range args {
		if arg.globbed && !arg.unknown {
			c.touch(Inspect, arg)
		}
	}
}

func (w *walker) shellOptions(c *call, name string, args []word) {
	unsafe := func(arg word) bool {
		isFlags := len(arg.text) > 1 && strings.ContainsAny(arg.text[:1], "-+") && strings.Trim(arg.text[1:], "euxvoE") == ""
		return !isFlags && !listed(safeShellOptions, arg.text)
	}
	if name == "set" && len(args) > 0 && !slices.ContainsFunc(args, unsafe) {
		return
	}
	c.alter()
	c.vague = true
	w.positional(c, args)
	if hasWord(args, "dotglob") {
		w.assign("GLOBIGNORE", word{}) // Setting this variable has the same effect on globs.
	}
}

func (w *walker) cd(c *call, name string, args []word) {
	o := leadingOptions(args, "")
	target := word{text: w.Home, unknown: w.Home == "" || w.isSet("HOME")}
	if len(o.operands) > 0 {
		target = o.operands[0]
	}
	to := moved(c.Dir, target)
	usesStack := name == "popd" || name == "pushd" && len(args) == 0
	isSpecial := len(o.given) > 0 || len(o.operands) > 1 || target.text == "-" || strings.HasPrefix(target.text, "+")
	if usesStack || isSpecial || w.isSet("CDPATH") {
		to = ""
	}
	if !usesStack {
		c.touch(Inspect, target)
	}
	if c.external {
		return
	}
	w.moves++
	w.dirs, w.stuck = (dirs{""}), true
	if to == "" || len(to) > maxName {
		c.raise(Program, "goes to a folder that is not known beforehand")
		c.vague = true
		return
	}

	// The shell drops ".." from the text first, and follows links if that fails.
	logical := path.Clean(to)
	w.dirs = dirs{logical}
	if strings.Contains(target.text, "..") {
		c.touch(Inspect, word{text: logical})
		real, _ := w.Files.Resolve(to)
		if same, _ := w.Files.Resolve(logical); real != same {
			w.dirs = w.dirs.with(dirs{real})
			return
		}
	}
	if folder := w.open(to); folder != nil {
		_ = folder.Close()
		w.stuck = w.removes
	} else {
		w.stuck = !slices.Contains(w.made, logical)
	}
}

// code walks a word that the current shell runs as a script.
func (w *walker) code(code word) {
	if code.unknown || code.globbed {
		w.note(Opaque, code.text, "is run as a script, and is not known beforehand")
	}
	w.script(code.text)
}

// later walks a word that another shell runs.
func (w *walker) later(code word) {
	if code.text != "" {
		w.subshell(func() { w.code(code) })
	}
}

func joined(words []word) (all word) {
	texts := make([]string, len(words))
	for i, w := range words {
		texts[i] = w.text
		all.unknown = all.unknown || w.unknown || w.globbed || w.pipe
	}
	return all.part(strings.Join(texts, " "))
}

// deferred handles trap and alias, which store commands to run later, in any folder.
func (w *walker) deferred(c *call, name string, args []word) {
	c.vague = true
	c.program()
	if name == "alias" && len(args) > 0 {
		c.raise(Opaque, "changes what later commands mean")
	}
	w.emit(c)
	codes := leadingOptions(args, "").operands
	if name == "trap" {
		codes = codes[:min(1, len(codes))]
	}
	for _, code := range codes {
		if name == "alias" {
			_, code.text, _ = strings.Cut(code.text, "=")
		}
		w.later(code)
	}
}

func (w *walker) shell(c *call, name string, args []word) {
	inline, stdin := false, false
	for len(args) > 0 && len(args[0].text) > 0 && strings.ContainsAny(args[0].text[:1], "-+") {
		flag := args[0]
		args = args[1:]
		if flag.text == "--" || flag.text == "-" {
			break
		}
		if listed("--norc --noprofile", flag.text) {
			continue
		}
		if strings.HasSuffix(flag.text, "o") && len(args) > 0 && listed(safeShellOptions, args[0].text) {
			flag.text, args = strings.TrimSuffix(flag.text, "o"), args[1:]
		}
		if listed("--version --help", flag.text) {
			c.program()
			w.emit(c)
			return
		}
		letters := flag.text[1:]
		if flag.text == "--login" {
			letters = "l"
		}
		if flag.unknown || strings.Trim(letters, "ceuxvnsl") != "" {
			c.raise(Opaque, "has an option that is not understood")
		}
		if strings.Contains(letters, "l") {
			c.program() // A login shell runs the user's profile.
		}
		inline, stdin = inline || strings.Contains(letters, "c"), stdin || strings.Contains(letters, "s")
	}

	var code word
	input := w.input
	switch {
	case inline && len(args) > 0:
		code, c.inert = args[0], true
		w.positional(c, args[1:])
	case len(args) > 0 && !stdin:
		c.scriptFile(args)
	case input.file:
		c.program()
	case input.stream || input.text == "":
		c.raise(Opaque, "runs whatever is piped into it")
		code.text = input.text
	default:
		code.text = input.text
		w.positional(c, args)
	}
	if name != "bash" && code.text != "" {
		c.otherDialect(name, code.text)
	}
	w.emit(c)
	if !inline {
		w.input = input.pipedFrom("$") // The script's commands would read the rest of the script.
	}
	w.later(code)
	w.input = input
}

// positional judges a script's arguments where they are given, as [walker.values] does for variables.
func (w *walker) positional(c *call, args []word) {
	c.mention(args)
	for _, arg := range args {
		w.assign("1", arg)
	}
}

// scriptFile handles a file that a shell runs, and its arguments.
func (c *call) scriptFile(args []word) {
	file := args[0]
	if file.unknown || file.pipe || containsAny(file.text, "/dev/", "/proc/") {
		c.raise(Opaque, "runs a script that is not known beforehand")
	}
	c.program()
	c.touch(Read, file)
	c.mention(args[1:])
}

// otherDialect allows for a shell that may not read code as bash does.
func (c *call) otherDialect(name, code string) {
	if listed("fish csh tcsh", name) {
		c.raise(Opaque, "runs a script in another language")
	}
	if listed("zsh ksh", name) {
		c.program()
		return
	}
	hasArithmeticCommand := strings.Count(code, "((") > strings.Count(code, "$((")
	if hasArithmeticCommand || containsAny(code, "&>", "$'", "[[", "$[") {
		c.raise(Opaque, "has syntax that shells read differently")
	}
}
