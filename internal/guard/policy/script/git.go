package script

import (
	"slices"
	"strings"
)

// gitOptions are the options before the subcommand for which belay knows whether they take a value.
const gitOptions = "C c P p git-dir work-tree namespace no-pager paginate no-optional-locks literal-pathspecs bare"

func (w *walker) git(c *call, args []word) {
	o := leadingOptions(args, "C c git-dir work-tree namespace config-env")
	in := *c // Paths are relative to the folder that -C names.
	for _, dir := range o.values("C") {
		in.touch(Inspect, dir)
		in.Dir = moved(in.Dir, dir)
	}
	if !o.only("C c P no-pager no-optional-locks literal-pathspecs version") {
		in.alter()
		in.touch(Mention, o.values("git-dir work-tree")...)
	}
	if o.has("config-env") {
		in.raise(Opaque, "takes a setting that can name a command")
	}
	for _, setting := range o.values("c") {
		w.gitSetting(&in, setting)
	}
	if len(o.operands) > 0 {
		in.forms = append(slices.Clip(in.forms), form{args: append([]word{c.args[0]}, o.operands...)})
		if global := args[:len(args)-len(o.operands)]; o.only(gitOptions) && !slices.ContainsFunc(global, word.maySplit) {
			// Git's own options go last, where none can be taken to hide the subcommand.
			own := slices.DeleteFunc(slices.Clone(global), func(w word) bool { return w.unknown || !isOption(w.text) })
			in.normal = slices.Concat(c.args[:1], o.operands, own)
		}
		sub := o.shift()
		if sub.unknown || sub.globbed {
			in.raise(Opaque, "has a subcommand that is not known beforehand")
		}
		w.gitCommand(&in, sub.text, o.operands)
	}
	in.Dir = c.Dir
	*c = in
}

// gitSetting follows "-c KEY=VALUE", where many keys name a command.
func (w *walker) gitSetting(c *call, setting word) {
	key, value, _ := strings.Cut(setting.text, "=")
	key = strings.ToLower(key)
	section, _, _ := strings.Cut(key, ".")
	turnsPagerOff := key == "core.pager" && value == "cat"
	onlyChangesDisplay := listed("color advice", section) || key == "core.quotepath" || turnsPagerOff
	if !setting.unknown && onlyChangesDisplay {
		return
	}
	c.alter()
	switch {
	case listed("user init", section), listed("commit.gpgsign tag.gpgsign core.autocrlf core.filemode safe.directory pull.rebase", key):
	case listed("core.pager core.editor sequence.editor core.sshcommand core.fsmonitor diff.external", key), section == "pager":
		w.later(setting.part(value))
	default:
		c.raise(Opaque, "takes a setting that can name a command")
		if code, ok := strings.CutPrefix(value, "!"); ok {
			w.later(setting.part(code))
		}
	}
}

func (w *walker) gitCommand(c *call, sub string, args []word) {
	valued := "message"
	switch sub {
	case "commit", "tag", "stash", "merge", "notes":
		valued = "m message"
	case "log", "show", "diff":
		valued = "S G n grep author format output"
	case "grep":
		valued = "e f"
	case "rebase", "difftool":
		valued = "x exec extcmd"
	case "config":
		valued = "f file"
	}
	o := readOptions(args, valued)
	if why := gitDanger(sub, o, args); why != "" {
		c.raise(Dangerous, why)
	} else if sub == "checkout" && w.namesFile(c, o) {
		c.raise(Dangerous, "discards changes to a file")
	}
	if gitReads(sub, o) && !anywhere(args, valued, "output ext-diff textconv filters open-files-in-pager O help show-signature") {
		c.gitPaths(sub, o)
		return
	}
	c.program()
	c.touch(Mention, o.strays()...)
	c.touch(Write, o.values("output")...)
	c.touch(Mention, o.operands...)
	switch sub {
	case "rm", "mv", "restore":
		if !o.has("cached staged") {
			c.touchAs(Path{Use: Write, Tree: true}, o.operands...)
		}
	case "checkout":
		if i := indexWord(args, "--"); i >= 0 {
			c.touchAs(Path{Use: Write, Tree: true}, args[i+1:]...)
		} else if len(o.operands) > 1 && !o.has("b B orphan") || w.namesFile(c, o) {
			c.touchAs(Path{Use: Write, Tree: true}, o.operands...)
		}
	case "config":
		c.gitConfig(o)
	case "rebase", "difftool":
		for _, code := range o.values("x exec extcmd") {
			w.later(code)
		}
	case "submodule", "bisect":
		if i := indexWord(args, "foreach run"); i >= 0 {
			w.later(joined(leadingOptions(args[i+1:], "").operands))
		}
	}
}

// namesFile reports whether a checkout's operand is a path rather than a branch.
func (w *walker) namesFile(c *call, o options) bool {
	if len(o.operands) != 1 || o.has("b B") {
		return false
	}
	real, err := w.Files.Resolve(moved(c.Dir, o.operands[0]))
	if err != nil || c.Dir == "" || o.operands[0].unknown {
		return false
	}
	f, err := w.Files.Open(real)
	if err == nil {
		_ = f.Close()
	}
	return err == nil
}

func (c *call) gitPaths(sub string, o options) {
	if sub == "grep" && !o.has("e f") {
		o.shift()
	}
	c.touch(Mention, o.strays()...)
	c.touch(Read, o.values("f file")...)
	use := Read
	if listed("status ls-files ls-tree check-ignore rev-parse branch tag config", sub) {
		use = Inspect
	}
	for _, operand := range o.operands {
		c.touch(use, operand)
		if _, file, ok := strings.Cut(operand.text, ":"); ok && !strings.HasPrefix(file, "/") { // An example is HEAD:.env.
			c.touch(use, operand.part(file))
		}
	}
}

func (c *call) gitConfig(o options) {
	files := o.values("f file")
	switch {
	case gitReadsConfig(o):
		return
	case o.has("global system"):
		c.raise(Dangerous, "changes git's settings beyond this repository")
	case len(files) == 0:
		c.touchAs(Path{Use: Write, Setting: true}, plain(".git/config"))
	}
	c.touch(Write, files...)
}

func gitReadsConfig(o options) bool {
	if o.has("e edit unset unset-all add replace-all remove-section rename-section") {
		return false
	}
	first := o.shift().text
	return o.has("get get-all get-regexp l list") || listed("get list", first) || len(o.operands) == 0 && strings.Contains(first, ".")
}

// gitReads reports whether a subcommand only reports.
func gitReads(sub string, o options) bool {
	first := ""
	if len(o.operands) > 0 {
		first = o.operands[0].text
	}
	switch sub {
	case "status", "log", "diff", "show", "grep", "rev-parse", "rev-list", "ls-tree", "cat-file", "describe", "shortlog",
		"merge-base", "show-ref", "for-each-ref", "name-rev", "check-ignore", "diff-tree", "count-objects", "version":
		return true
	case "blame", "ls-files":
		return !o.has("S X")
	case "branch", "tag":
		const filters = "l list contains no-contains merged no-merged points-at"
		return o.only(filters+" a r v n all remotes verbose show-current sort format color no-color") &&
			(first == "" || o.has(filters) && (sub == "branch" || !o.has("a v")))
	case "remote":
		return first == "" || first == "get-url"
	case "stash", "worktree":
		return (first == "list" || first == "show") && !slices.ContainsFunc(o.given, func(opt option) bool { return !opt.late })
	case "reflog":
		return first == "" || first == "show"
	case "config":
		return gitReadsConfig(o) && o.only("get get-all get-regexp l list local show-origin") && !slices.ContainsFunc(o.given, func(opt option) bool { return opt.late })
	}
	return false
}

// gitDanger says why a subcommand is dangerous, if it is.
func gitDanger(sub string, o options, args []word) string {
	var destroys bool
	switch sub {
	case "push", "send-pack":
		return "changes another repository"
	case "filter-branch", "filter-repo", "prune", "update-ref":
		return "rewrites or removes history"
	case "reset":
		destroys = o.has("hard merge")
	case "clean":
		destroys = !o.has("n dry-run") || o.has("e exclude no-dry-run")
	case "checkout":
		namesPaths := hasWord(args, "--") || len(o.operands) > 1 && !o.has("b")
		hasPattern := slices.ContainsFunc(o.operands, func(w word) bool { return strings.ContainsAny(w.text, "*:") && !w.unknown })
		destroys = namesPaths || hasPattern || o.has("f B p force ours theirs patch pathspec-from-file")
	case "switch":
		destroys = o.has("f C force discard-changes force-create")
	case "restore":
		destroys = !o.has("S staged") || o.has("W worktree")
	case "branch":
		destroys = o.has("D M C f force")
	case "stash", "reflog":
		destroys = listed("drop clear expire delete", o.shift().text)
	case "gc":
		destroys = o.has("prune")
	case "rm":
		destroys = o.has("r f force") && !o.has("cached")
	case "worktree", "submodule", "checkout-index":
		destroys = o.has("f force")
	case "read-tree":
		destroys = o.has("reset")
	}
	if destroys {
		return "discards work that may not be saved elsewhere"
	}
	return ""
}
