package script

import (
	"path"
	"slices"
	"strings"
)

// writer handles the programs that change the files they are given, and reports whether this is one.
func (w *walker) writer(c *call, name string, args []word) bool {
	switch name {
	case "rm", "unlink", "shred":
		o := readOptions(args, "")
		recursive := o.has("r R recursive")
		switch {
		case recursive:
			c.raise(Dangerous, "removes whole folders")
		case anyUnknown(args) || slices.ContainsFunc(args, func(w word) bool { return w.globbed }):
			c.raise(Dangerous, "removes files that it does not name")
		case name == "shred":
			c.raise(Dangerous, "destroys files")
		}
		c.touchAs(Path{Use: Write, Tree: recursive, Removed: name == "rm"}, o.operands...)
		w.removes = true
	case "rmdir":
		c.touch(Write, readOptions(args, "").operands...)
		w.removes = true
	case "mkdir":
		for _, dir := range readOptions(args, "m mode").operands {
			c.touch(Write, dir)
			w.made = append(w.made, path.Clean(moved(c.Dir, dir)))
		}
	case "tee":
		c.touch(Write, readOptions(args, "").operands...)
	case "touch", "truncate":
		c.touch(Write, readOptions(args, "d t r s date reference size").operands...)
	case "chmod", "chown", "chgrp":
		o := readOptions(args, "")
		if o.has("R recursive") {
			c.raise(Dangerous, "changes all that is in a folder")
		}
		// The mode or owner is the first operand, unless it reads as an option, as -x does.
		if len(o.operands) > 1 && o.only("R f v c h recursive") {
			o.shift()
		}
		c.touchAs(Path{Use: Write, Tree: o.has("R recursive")}, o.operands...)
		w.removes = w.removes || name == "chmod" && !hasWord(args, "+x u+x 755")
	case "cp", "mv", "ln", "install":
		c.copy(name, args)
		w.removes = w.removes || name == "mv" || name == "ln"
	default:
		return false
	}
	c.raise(Edits, "changes files")
	return true
}

func (c *call) copy(name string, args []word) {
	valued := "t S target-directory suffix"
	if name == "install" {
		valued += " m o g mode owner group"
	}
	o := readOptions(args, valued)
	if o.unclear || name == "ln" || name == "install" || o.has("l s L link symbolic-link dereference parents") {
		c.program()
	}
	sources, targets := o.operands, o.values("t target-directory")
	switch last := len(sources) - 1; {
	case len(targets) > 0:
	case name == "install" && o.has("d directory"):
		sources, targets = nil, sources
	case last > 0:
		sources, targets = sources[:last], sources[last:]
	default:
		targets = []word{plain(".")}
	}
	tree := name == "mv" || o.has("r R a recursive archive")
	switch name {
	case "mv":
		c.touchAs(Path{Use: Write, Tree: true, Leaves: true}, sources...)
		c.touch(Read, sources...)
	case "ln":
		c.touch(Mention, sources...)
	default:
		c.touchAs(Path{Use: Read, Tree: tree}, sources...)
	}
	c.touchAs(Path{Use: Write, Arrives: name == "mv"}, targets...)

	// The target may be a folder, which then gains each source's name.
	for _, source := range sources {
		target := targets[len(targets)-1]
		if base := path.Base(source.text); base != ".." {
			target.unknown, target.fed = target.unknown || source.unknown, target.fed || source.fed
			c.touchAs(Path{Use: Create, Tree: tree}, target.part(strings.TrimSuffix(target.text, "/")+"/"+base))
		}
	}
}
