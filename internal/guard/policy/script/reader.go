package script

import (
	"slices"
	"strings"
)

// reading describes programs that only read their operands, unless an option says otherwise.
type reading struct {
	programs string
	valued   string // These options take a value.
	files    string // The value of these options is a file that is read.
	outputs  string // The value of these options is a file that is written.
	unsafe   string // These options make the program do more than read.
	tree     string // These options make the program read all of a folder.
	names    bool   // The program reads names and metadata, and no content.
}

var readings = []reading{
	{programs: "cat tac rev comm cmp nl od fold fmt expand unexpand"},
	{programs: "ls", names: true, unsafe: "L dereference"},
	{programs: "head tail", valued: "n c lines bytes"},
	{
		programs: "grep egrep fgrep", valued: "e f m A B C d D regexp file max-count include exclude exclude-dir exclude-from directories",
		files: "f file exclude-from", unsafe: "R S dereference-recursive", tree: "r R d recursive dereference-recursive directories",
	},
	{
		programs: "rg", valued: "e f m A B C g t T r j M E d regexp file glob iglob type type-not max-count max-depth replace context sort",
		files: "f file", unsafe: "L z pre hostname-bin follow search-zip",
	},
	{programs: "cut", valued: "b c d f delimiter fields output-delimiter"},
	{programs: "paste", valued: "d"},
	{programs: "join", valued: "t"},
	{programs: "column", valued: "s"},
	{programs: "hexdump", valued: "e n s f", files: "f"},
	{programs: "wc", unsafe: "files0-from"},
	{programs: "md5sum sha1sum sha256sum sha512sum shasum cksum b2sum", unsafe: "c check"},
	{programs: "base64", unsafe: "o i output input"},
	{programs: "file", unsafe: "C f m M z Z p compile files-from magic-file uncompress preserve-date"},
	{programs: "diff", valued: "I x X exclude exclude-from from-file to-file", files: "X exclude-from from-file to-file", tree: "r recursive"},
	{programs: "sort", valued: "k t S o T key field-separator output", outputs: "o output", unsafe: "T compress-program files0-from temporary-directory"},
	{programs: "uniq", valued: "f s w"},
	{programs: "jq", valued: "indent", unsafe: "f L from-file library-path run-tests"},
	{
		programs: "fd fdfind", names: true, valued: "e t d E extension type max-depth exclude",
		unsafe: "x X l L C exec exec-batch list-details follow base-directory search-path ignore-file",
	},
	{programs: "tree", names: true, unsafe: "o R l fromfile fromtabfile infofile gitfile hintro houtro"},
	{programs: "du", names: true, unsafe: "L X dereference files0-from exclude-from"},
	{programs: "stat realpath readlink df", names: true},
}

// reader handles the programs that usually only read, and reports whether this is one.
func (c *call) reader(name string, args []word) bool {
	switch name {
	case "basename", "dirname", "tr", "seq", "sleep", "expr", "uname", "whoami", "id", "nproc", "which", "yes":
		c.inert = true
		c.inspectGlobs(args)
	case "date":
		o := readOptions(args, "d date")
		if !o.only("d u R I date utc iso-8601 rfc-3339") ||
			slices.ContainsFunc(o.operands, func(w word) bool { return !strings.HasPrefix(w.text, "+") }) {
			c.program()
			c.mention(args)
		}
	case "xxd":
		c.xxd(args)
	case "sed":
		c.sed(args)
	case "awk", "gawk", "mawk", "nawk":
		c.awk(args)
	default:
		i := slices.IndexFunc(readings, func(r reading) bool { return listed(r.programs, name) })
		if i < 0 {
			return false
		}
		c.read(name, readings[i], args)
	}
	return true
}

func (c *call) read(name string, r reading, args []word) {
	o := readOptions(args, r.valued)
	if o.doubtful {
		c.mention(args)
	}
	if o.unclear || anywhere(args, r.valued, r.unsafe) || anywhere(args, r.valued, r.outputs) && !o.has(r.outputs) {
		c.raise(Program, "has an option that does more than read")
	}
	use, tree := Read, o.has(r.tree)
	outputs := o.values(r.outputs)
	switch name {
	case "grep", "egrep", "fgrep", "rg":
		if name == "rg" && o.has("files") {
			use = Inspect
			break
		}
		tree = tree || name == "rg"
		if !o.has("e f regexp file") {
			o.shift()
		}
	case "jq":
		imports := func(w word) bool { return strings.Contains(w.text, `"`) && containsAny(w.text, "import", "include") }
		if slices.ContainsFunc(o.operands, imports) {
			c.program()
		}
		if !o.has("f from-file") {
			o.shift()
		}
	case "fd", "fdfind":
		o.shift()
	case "uniq":
		if len(o.operands) > 1 {
			o.operands, outputs = o.operands[:1], o.operands[1:]
		}
	}
	if r.names {
		use = Inspect
	}
	readsItsInput := name == "rg" && c.piped
	if tree && len(o.operands) == 0 && c.Dir != "" && !readsItsInput {
		o.operands = []word{plain(".")}
	}
	if len(outputs) > 0 {
		c.raise(Edits, "writes a file")
	}
	c.touch(Write, outputs...)
	c.touch(Read, o.values(r.files)...)
	c.touch(Mention, o.strays()...)
	paths := c.touchAs(Path{Use: use, Tree: tree}, o.operands...)
	if tree && name != "diff" && c.Kind == ReadOnly && !o.doubtful {
		for i := range paths {
			paths[i].Skips, paths[i].SkipsHidden = searchSkips(name, o)
		}
	}
}

// xxd handles that program, which has options of its own kind, such as -ps, and writes its second operand.
func (c *call) xxd(args []word) {
	for len(args) > 0 && isOption(args[0].text) {
		switch flag := args[0].text; {
		case listed("-l -s -c -g", flag) && len(args) > 1:
			args = args[1:]
		case !listed("-a -b -e -i -p -ps -r -u", flag):
			c.program()
		}
		args = args[1:]
	}
	c.touch(Read, args...)
	if len(args) > 1 {
		c.raise(Edits, "writes a file")
		c.touch(Write, args[len(args)-1])
	}
}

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
