package script

import "strings"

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

// plainAwk reports whether a program surely reads only its operands and prints
// only to its output.
func plainAwk(program string) bool {
	if len(program) > maxAwk {
		return false
	}
	for _, s := range []string{"system", "getline", "ARGV", "ENVIRON", "SYMTAB", "extension", "@", "\\\n"} {
		if strings.Contains(program, s) {
			return false
		}
	}
	// ">" and "|" redirect only within a print.
	for found := true; found; {
		if _, program, found = strings.Cut(program, "print"); redirects(program) {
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
		case c == '/', c == '#': // a regular expression or a comment could hide a quote
			return strings.ContainsAny(text[i:], ">|")
		}
	}
	return false
}
