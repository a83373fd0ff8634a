package script

import "strings"

func (c *call) sed(args []word) {
	// The suffix of -i is attached or absent, which readOptions cannot express.
	inPlace := false
	var rest []word
	for i, arg := range args {
		switch flags := strings.TrimLeft(arg.text, "-nErsuz"); {
		case strings.HasPrefix(arg.text, "--in") || isOption(arg.text) && arg.text[1] != '-' && strings.HasPrefix(flags, "i"):
			if inPlace = true; strings.ContainsAny(arg.text, "/*") {
				c.program() // the backup goes elsewhere
			}
		case arg.text != "" || i == 0 || args[i-1].text != "-i": // BSD's empty suffix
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
			if s, ok = sedSection(s[1:], delimiter, command == 's'); ok {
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
			return !strings.Contains(s, "\n") && !strings.HasSuffix(s, `\`) // the rest is text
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
			if i++; depth > 0 && i < len(s) && (s[i] == ']' || s[i] == '[') {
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
