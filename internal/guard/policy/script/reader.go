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
	if tree && len(o.operands) == 0 && c.Dir != "" && (name != "rg" || !c.piped) {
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
