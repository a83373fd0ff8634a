package script

import "strings"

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
