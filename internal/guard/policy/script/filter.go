package script

import "strings"

func (c *call) sed(args []word) {
	// The suffix of -i is attached or absent, which readOptions cannot express.
	inPlace := false
	var rest []word
	for i, arg := range args {
		switch flags := strings.TrimLeft(arg.text, "-nErsuz"); {
		case strings.HasPrefix(arg.text, "--in") || isOption(arg.text) && arg.text[1] != '-' && strings.HasPrefix(flags, "i"):
			inPlace = true
			if strings.ContainsAny(arg.text, "/*") {
				c.program() // The backup goes to another folder.
			}
		case arg.text != "" || i == 0 || args[i-1].text != "-i": // BSD's sed takes an empty suffix as a separate word.
			rest = append(rest, arg)
		}
	}
	o := readOptions(rest, "e f l expression file")
	scripts := o.values("e expression")
	if !o.has("e f expression file") {
		scripts = []word{o.shift()}
	}
	if !o.only("n E r s u z e l quiet silent regexp-extended separate null-data posix expression") {
		c.program()
	}
	for _, script := range scripts {
		if !plainSed(script.text) {
			c.raise(Program, "has a script that may write files or run commands")
		}
	}
	c.touch(Read, o.values("f file")...)
	c.touch(Read, o.operands...)
	if inPlace {
		c.raise(Edits, "changes files")
		c.touch(Write, o.operands...)
	}
}

// plainSed reports whether a script surely does nothing but edit its stream.
func plainSed(s string) bool {
	for ok := true; ok; {
		if s = strings.TrimLeft(s, " \t\n;{}!,$+~0123456789pPdDqQnNgGhHxlzI="); s == "" {
			return true
		}
		command := s[0]
		switch s = s[1:]; command {
		case '/':
			s, ok = sedSection(s, '/', true)
		case 's', 'y':
			if s == "" || !strings.Contains("/|#,:@!%_~", s[:1]) {
				return false
			}
			delimiter := s[0]
			s, ok = sedSection(s[1:], delimiter, command == 's')
			if ok {
				s, ok = sedSection(s, delimiter, false)
			}
			s = strings.TrimLeft(s, "gpiImM0123456789")
			if end := strings.TrimLeft(s, " "); end != "" && !strings.Contains(";}\n", end[:1]) {
				return false
			}
		case ':', 'b', 't':
			s = strings.TrimLeft(strings.TrimLeft(s, " "), "abcdefghijklmnopqrstuvwxyz")
			ok = s == "" || strings.Contains(";}\n", s[:1])
		case 'a', 'i', 'c':
			return !strings.Contains(s, "\n") && !strings.HasSuffix(s, `\`) // The rest is text.
		default:
			return false
		}
	}
	return false
}

// sedSection skips to the end of a pattern or a replacement. It fails if that may
// be inside brackets, where seds differ.
func sedSection(s string, delimiter byte, pattern bool) (string, bool) {
	depth, opened := 0, 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\':
			i++
			if depth > 0 && i < len(s) && (s[i] == ']' || s[i] == '[') {
				return "", false
			}
		case c == delimiter:
			return s[i+1:], depth == 0
		case c == '[' && pattern:
			depth, opened = depth+1, i
		case c == ']' && depth > 0 && i != opened+1 && s[opened:i] != "[^":
			depth--
		}
	}
	return "", false
}

// maxAwk bounds the programs that are vetted, as each print is read to the end.
const maxAwk = 4096

func (c *call) awk(args []word) {
	o := leadingOptions(args, "F v f")
	c.touch(Read, o.values("f")...)
	if !o.only("F v") {
		c.program()
		c.mention(args)
		return
	}
	if !plainAwk(o.shift().text) {
		c.raise(Program, "has a program that may write files or run commands")
	}
	c.touch(Read, o.operands...)
}

// plainAwk reports whether a program surely reads only its operands and prints only to its output.
func plainAwk(program string) bool {
	if len(program) > maxAwk || containsAny(program, "system", "getline", "ARGV", "ENVIRON", "SYMTAB", "extension", "@", "\\\n") {
		return false
	}
	// ">" and "|" redirect only within a print.
	for found := true; found; {
		_, program, found = strings.Cut(program, "print")
		if redirects(program) {
			return false
		}
	}
	return true
}

// redirects reports whether the statement at the start of some text may hold a redirect.
func redirects(text string) bool {
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == ';', c == '}':
			return false
		case c == '>', c == '|':
			return true
		case c == '/', c == '#': // A regular expression or a comment could hide a quote.
			return strings.ContainsAny(text[i:], ">|")
		}
	}
	return false
}
