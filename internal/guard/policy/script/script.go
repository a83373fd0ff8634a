// Package script finds the commands in a shell script and what each would
// touch, without running any of it. It knows shells and programs, and nothing of
// modes or rules.
package script

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
)

// Setting is where a script would run.
type Setting struct {
	Files sandbox.Files // The script starts in this workspace, and its globs match these files.
	Home  string        // This is $HOME, or "" if that is not known.
	Temp  string        // This is $TMPDIR, or "" if that is not known.
}

// Commands lists every command that a script could run, on any branch. What
// cannot be understood is listed as an [Opaque] command.
func Commands(text string, in Setting) []Command {
	w := walker{Setting: in, dirs: dirs{in.Files.Dir()}, budget: maxWork, functions: map[string]*function{}, held: map[string][]word{}}
	w.script(text)
	w.followVariables()
	if w.budget < 0 {
		w.budget = 0
		w.note(Opaque, text, "it is too large or too deeply nested to judge")
	}
	return w.commands
}

// Kind is how much a command can do.
type Kind int

// These are the kinds, from the least to the most that can go wrong.
const (
	ReadOnly  Kind = iota // The command does no more than read its Paths.
	Edits                 // The command does no more than read and write its Paths.
	Program               // The command can do whatever a program can.
	Dangerous             // The command is known to destroy work, or to reach far.
	Opaque                // The command could run any other command at all.
)

// Command is a simple command, or with no words, some other part of a script
// that has effects, such as a redirect.
type Command struct {
	// Text is the command with uniform quoting, its variables and its input.
	Text  string
	Kind  Kind
	Why   string // These words follow Text in a sentence that explains Kind.
	Dir   string // The command runs in this unresolved folder. It is "" if it is not known.
	Paths []Path

	Exact   bool   // Text and Dir say all that the command would do.
	Routine string // These are the first words of a well-known build command, and otherwise "".

	Outputs []string // The command's own redirects write these files, which are spelt as in the script.

	args    []word
	forms   []form // These are other spellings of the command.
	normal  []word // If this is set, rules are compared with it in place of args.
	altered bool   // The command is given variables or settings that can change what runs.
	loose   bool   // Another command may start at any of the arguments.
}

// form is a command as written inside a wrapper, or with options left out.
type form struct {
	args []word
	own  int // This many of args belong to the wrapper.
}

// Path is a file or folder that a command names.
type Path struct {
	Name    string // This is neither cleaned nor resolved, and is relative only if the folder is not known.
	Use     Use
	Tree    bool // The use extends to all that is below the path.
	Unknown bool // Name is a guess, as part of it is not known.

	// Candidates are all the names that an Unknown, written path can have, if the
	// script itself says.
	Candidates []string

	Setting bool // The path is the repository's config, in which git changes one setting.
	Removed bool // The path is an operand of rm.
	Loads   bool // A program takes its variables from the file.

	Leaves, Arrives bool // The path is the source, or the target, of a move.

	// Skips reports whether the use of a Tree passes over an entry. It may be nil.
	Skips       func(fs.DirEntry) bool
	Follows     bool // The links in a Tree are opened too.
	SkipsHidden bool // The program leaves a Tree's hidden and ignored files alone.

	dir  string
	word word
}

// Use is what a command does with a path.
type Use int

// These are the uses, from the least to the most that they can do.
const (
	Run     Use = iota // The path is the program.
	Inspect            // The path's name and metadata are read.
	Mention            // The path is an argument that may not be a path at all.
	Read
	Write
	Create // The path is written if the folder above it exists.
)

// Named reports whether the command runs something by name.
func (c *Command) Named() bool { return len(c.args) > 0 }

// Is reports whether the command surely starts with some words.
func (c *Command) Is(prefix []string) bool {
	if c.altered || c.Kind == Opaque {
		return false
	}
	starts := func(f form) bool {
		return f.own < len(prefix) && len(prefix) <= len(f.args) &&
			slices.EqualFunc(f.args[:len(prefix)], prefix, func(w word, s string) bool { return !w.unknown && w.text == s })
	}
	return starts(form{args: c.args}) || slices.ContainsFunc(c.forms, starts)
}

// Resembles reports whether the command does what a prefix names, however its
// program is spelt and its options are ordered, and if not, whether it might.
func (c *Command) Resembles(prefix []string) (does, might bool) {
	might = c.Kind == Opaque
	try := func(args []word) {
		if name := family(prefix[0]); len(args) > 0 && family(args[0].text) == name {
			does = does || resembles(name, args[1:], prefix[1:], false)
			might = might || resembles(name, args[1:], prefix[1:], true)
		}
	}
	if c.normal != nil {
		try(c.normal)
	} else {
		try(c.args)
	}
	for _, f := range c.forms {
		try(f.args)
	}
	for i := 1; c.loose && i < min(len(c.args), maxLoose); i++ {
		try(c.args[i:])
	}
	return does, might
}

// maxLoose is how far into a runner's arguments a command may start.
const maxLoose = 32

// resembles reports whether args have the wanted options anywhere, and the other wanted words
// first among their operands. With guess, an unknown word may be any words.
func resembles(name string, args []word, want []string, guess bool) bool {
	var operands []string
	anything := guess && anyUnknown(args)
	for _, s := range want {
		if !isOption(s) {
			operands = append(operands, s)
		} else if !anything && !hasOption(args, s) && !hasSynonyms(name, args, s) {
			return false
		}
	}
	mayBeValue := false
	for _, arg := range args {
		switch {
		case len(operands) == 0, arg.unknown && guess:
			return true
		case arg.text == operands[0], path.Clean(arg.text) == path.Clean(operands[0]):
			operands, mayBeValue = operands[1:], false
		case isOption(arg.text), strings.HasPrefix(arg.text, "+"):
			mayBeValue = !strings.Contains(arg.text, "=")
		case mayBeValue:
			mayBeValue = false
		default:
			return false
		}
	}
	return len(operands) == 0
}

// hasOption finds a long option by name, and short ones in any grouping.
func hasOption(args []word, option string) bool {
	if strings.HasPrefix(option, "--") {
		return slices.ContainsFunc(args, func(w word) bool { return w.text == option || strings.HasPrefix(w.text, option+"=") })
	}
	for _, letter := range option[1:] {
		if !slices.ContainsFunc(args, func(w word) bool {
			return isOption(w.text) && w.text[1] != '-' && strings.ContainsRune(w.text[1:], letter)
		}) {
			return false
		}
	}
	return true
}

// programName gives a program's name in lower case, since some file systems ignore case.
func programName(text string) string { return strings.ToLower(path.Base(text)) }

// family gives a program's name without the version that some carry, as pip3 does.
func family(text string) string {
	name := programName(text)
	if bare := strings.TrimRight(name, "0123456789."); listed("python pip perl ruby php lua", bare) {
		return bare
	}
	return name
}

// hasSynonyms is [hasOption] for the programs that spell an option in several ways.
func hasSynonyms(name string, args []word, option string) bool {
	var groups []string
	switch name {
	case "rm", "cp":
		groups = []string{"r R recursive", "f force"}
	case "chmod", "chown", "chgrp":
		groups = []string{"R recursive"}
	case "git", "mv":
		groups = []string{"f force"}
	default:
		return false
	}
	for _, want := range readOptions([]word{{text: option}}, "").given {
		spellings := want.name
		if i := slices.IndexFunc(groups, want.among); i >= 0 {
			spellings = groups[i]
		} else if want.long {
			return false
		}
		if !anywhere(args, "", spellings) {
			return false
		}
	}
	return true
}
