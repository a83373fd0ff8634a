package script

import (
	"slices"
	"strings"
)

// reading describes a program that only reads its operands, unless an option says otherwise.
type reading struct {
	valued  string // options with a value
	files   string // those of them whose value is read
	outputs string // those of them whose value is written
	unsafe  string // options that make it do more
	tree    string // options that make it read all of a folder
	names   bool   // it reads no content
}

func readingOf(name string) (reading, bool) {
	switch name {
	case "cat", "tac", "rev", "comm", "cmp", "nl", "od", "fold", "fmt", "expand", "unexpand":
		return reading{}, true
	case "head", "tail":
		return reading{valued: "n c lines bytes"}, true
	case "cut":
		return reading{valued: "b c d f delimiter fields output-delimiter"}, true
	case "paste":
		return reading{valued: "d"}, true
	case "join":
		return reading{valued: "t"}, true
	case "column":
		return reading{valued: "s"}, true
	case "hexdump":
		return reading{valued: "e n s f", files: "f"}, true
	case "wc":
		return reading{unsafe: "files0-from"}, true
	case "md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum", "cksum", "b2sum":
		return reading{unsafe: "c check"}, true
	case "base64":
		return reading{unsafe: "o i output input"}, true
	case "file":
		return reading{unsafe: "C f m M z Z p compile files-from magic-file uncompress preserve-date"}, true
	case "diff":
		return reading{valued: "I x X exclude exclude-from from-file to-file", files: "X exclude-from from-file to-file", tree: "r recursive"}, true
	case "sort":
		return reading{valued: "k t S o T key field-separator output", outputs: "o output", unsafe: "T compress-program files0-from temporary-directory"}, true
	case "uniq":
		return reading{valued: "f s w"}, true
	case "jq":
		return reading{valued: "indent", unsafe: "f L from-file library-path run-tests"}, true
	case "grep", "egrep", "fgrep":
		return reading{
			valued: "e f m A B C d D regexp file max-count include exclude exclude-dir exclude-from directories",
			files:  "f file exclude-from", unsafe: "R S dereference-recursive", tree: "r R d recursive dereference-recursive directories",
		}, true
	case "rg":
		return reading{
			valued: "e f m A B C g t T r j M E d regexp file glob iglob type type-not max-count max-depth replace context sort",
			files:  "f file", unsafe: "L z pre hostname-bin follow search-zip",
		}, true
	case "ls":
		return reading{names: true, unsafe: "L dereference"}, true
	case "fd", "fdfind":
		return reading{
			names: true, valued: "e t d E extension type max-depth exclude",
			unsafe: "x X l L C exec exec-batch list-details follow base-directory search-path ignore-file",
		}, true
	case "tree":
		return reading{names: true, unsafe: "o R l fromfile fromtabfile infofile gitfile hintro houtro"}, true
	case "du":
		return reading{names: true, unsafe: "L X dereference files0-from exclude-from"}, true
	case "stat", "realpath", "readlink", "df":
		return reading{names: true}, true
	}
	return reading{}, false
}

// reader handles the programs that usually only read, and reports whether this is one.
func (c *call) reader(name string, args []word) bool {
	switch name {
	case "basename", "dirname", "tr", "seq", "sleep", "expr", "uname", "whoami", "id", "nproc", "which", "yes":
		c.inert = true
		c.lookAtGlobs(args)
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
		r, ok := readingOf(name)
		if ok {
			c.read(name, r, args)
		}
		return ok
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
			use = Look
		} else if tree = tree || name == "rg"; !o.has("e f regexp file") {
			o.shift()
		}
	case "jq":
		if slices.ContainsFunc(o.operands, func(w word) bool {
			return strings.Contains(w.text, `"`) && (strings.Contains(w.text, "import") || strings.Contains(w.text, "include"))
		}) {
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
		use = Look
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
	paths := c.touched(use, tree, o.operands...)
	if tree && name != "diff" && c.Kind == ReadOnly && !o.doubtful {
		for i := range paths {
			paths[i].Skips, paths[i].Choosy = searchSkips(name, o)
		}
	}
}

// xxd has options of its own kind, such as -ps, and writes its second operand.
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
