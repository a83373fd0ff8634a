package script

import (
	"slices"
	"strings"
)

// other handles the programs that are neither plain readers nor plain writers.
func (w *walker) other(c *call, name string, args []word) {
	if name == "git" {
		w.git(c, args)
		return
	}
	if onlyReports(name, args) {
		return
	}
	c.program()
	c.mention(args)
	c.publishes(name, args)
	c.Routine = routine(name, c.args)
	switch name {
	case "dd":
		c.raise(Dangerous, "overwrites files and disks")
		for _, arg := range args {
			if file, ok := strings.CutPrefix(arg.text, "of="); ok {
				c.touch(Write, arg.part(file))
			}
		}
	case "fdisk", "sfdisk", "parted", "wipefs", "mkswap", "mke2fs", "blkdiscard", "diskutil", "mount", "umount":
		c.raise(Dangerous, "changes disks")
	case "shutdown", "reboot", "halt", "poweroff", "systemctl", "launchctl", "crontab", "iptables", "nft", "useradd", "userdel", "passwd":
		c.raise(Dangerous, "changes the machine")
	case "killall", "pkill":
		c.raise(Dangerous, "ends processes by name")
	case "kill":
		if len(args) > 1 && args[len(args)-1].text == "-1" {
			c.raise(Dangerous, "ends every process")
		}
	case "uv":
		if i := subcommand(args, "pip"); i >= 0 {
			c.standsFor(args[i:])
		}
	case "rsync":
		if readOptions(args, "").has("delete delete-after delete-before delete-during delete-excluded remove-source-files") {
			c.raise(Dangerous, "deletes files")
		}
		if operands := readOptions(args, "e exclude include").operands; len(operands) > 1 {
			c.touch(Write, operands[len(operands)-1])
		}
	case "curl", "go", "cc", "gcc", "g++", "clang", "rustc":
		c.writesAfter(args, "-o --output")
	case "wget":
		c.writesAfter(args, "-O -P --output-document --directory-prefix")
	case "unzip":
		c.writesAfter(args, "-d")
	case "tar":
		if hasWord(args, "--remove-files") {
			c.raise(Dangerous, "deletes files")
		}
		hasShortX := len(args) > 0 && !strings.HasPrefix(args[0].text, "--") && strings.Contains(args[0].text, "x")
		if hasShortX || hasWord(args, "--extract") {
			c.writesAfter(args, "-C --directory")
		}
	}
	if strings.HasPrefix(name, "mkfs") {
		c.raise(Dangerous, "formats a disk")
	}
	if listed("python node perl ruby php lua deno bun pwsh", strings.TrimRight(name, "0123456789.")) {
		c.interpreter(args)
	}
	switch family(name) {
	case "python":
		c.module(args)
	case "perl", "ruby":
		c.inPlace(args)
	}
}

// onlyReports tells whether a command only prints a version or the processes. Left
// out are the programs that a project can redirect to its own, such as yarn and
// cargo, and the options of ps that show environments.
func onlyReports(name string, args []word) bool {
	if name == "ps" {
		return len(args) == 0 || len(args) == 1 && listed("aux auxw auxww ax -A -e -ef", args[0].text)
	}
	if len(args) != 1 {
		return false
	}
	arg := args[0].text
	isKnown := listed("node npm python ruby perl cc gcc g++ clang make cmake", family(name))
	isOwnForm := name == "go" && arg == "version" || name == "node" && arg == "-v"
	return isOwnForm || isKnown && arg == "--version"
}

// subcommand finds any of some subcommands, after options that may take values, or gives -1.
func subcommand(args []word, list string) int {
	mayBeValue := false
	for i, arg := range args {
		switch {
		case listed(list, arg.text):
			return i
		case isOption(arg.text):
			mayBeValue = !strings.Contains(arg.text, "=")
		case mayBeValue, strings.HasPrefix(arg.text, "+"):
			mayBeValue = false
		default:
			return -1
		}
	}
	return -1
}

func (c *call) publishes(name string, args []word) {
	var verbs string
	switch name {
	case "npm", "pnpm", "yarn", "bun", "lerna":
		verbs = "publish unpublish"
	case "cargo", "poetry", "uv", "pdm", "hatch", "flit":
		verbs = "publish yank"
	case "twine":
		verbs = "upload"
	case "gem":
		verbs = "push yank"
	default:
		return
	}
	nested := name == "yarn" && subcommand(args, "npm workspace workspaces") >= 0
	if subcommand(args, verbs) >= 0 || nested && hasWord(args, verbs) {
		c.raise(Dangerous, "publishes a package")
	}
}

// standsFor adds another spelling of the command for ask and deny rules to match.
// All its words count as a wrapper's, so that no allow rule matches it.
func (c *call) standsFor(args []word) {
	c.forms = append(slices.Clip(c.forms), form{args, len(args)})
}

// module takes "python -m pip" for "pip".
func (c *call) module(args []word) {
	for i := range min(len(args), maxLoose) {
		o := leadingOptions(args[:i+1], "c m W X")
		if len(o.operands) > 0 {
			return
		}
		if names := o.values("m"); len(names) > 0 && names[0].text != "" {
			c.standsFor(slices.Concat(names[:1], args[i+1:]))
			c.publishes(names[0].text, args[i+1:])
			return
		}
	}
}

// inPlace finds the files that the -i of perl or ruby rewrites.
func (c *call) inPlace(args []word) {
	args = slices.Clone(args)
	for i, arg := range args {
		// What follows the letter is a suffix for backups, and no more options.
		if isOption(arg.text) && strings.HasPrefix(strings.TrimLeft(arg.text[1:], "0123456789aglnpstTwW"), "i") {
			args[i].text = "-i"
		}
	}
	o := leadingOptions(args, "e E I M m r")
	if !o.has("e E") {
		o.shift()
	}
	if o.has("i") {
		c.touch(Write, o.operands...)
	}
}

// writesAfter takes the word after any of some options for a path that is written.
func (c *call) writesAfter(args []word, list string) {
	for i, arg := range args {
		switch name, value, attached := strings.Cut(arg.text, "="); {
		case !listed(list, name):
		case attached:
			c.touch(Write, arg.part(value))
		case i+1 < len(args):
			c.touch(Write, args[i+1])
		}
	}
}

// interpreter marks the command as dangerous if its code comes from another command, such as a download.
func (c *call) interpreter(args []word) {
	o := leadingOptions(args, "c e m E r eval")
	codes := o.values("c e m E r eval")
	if len(codes) == 0 {
		codes = []word{o.shift()}
	}
	for _, code := range codes {
		stdin := code.text == "" || code.text == "-" || strings.HasPrefix(code.text, "/dev/")
		substituted := code.unknown && (strings.HasPrefix(code.text, "$(") || strings.HasPrefix(code.text, "`"))
		if stdin && c.piped || code.pipe || substituted {
			c.raise(Dangerous, "runs code that another command gives it")
			c.vague = true
		}
	}
}

var routines = []string{"go test", "go build", "go vet", "cargo test", "cargo build", "cargo check", "cargo clippy", "npm test", "pnpm test", "yarn test"}

// routine gives the first words of a command that builds or tests a project, so
// that a person can allow it once for any arguments.
func routine(name string, args []word) string {
	if args[0].text != name {
		return ""
	}
	for _, arg := range args[1:] {
		// These name a program to run in place of the usual one.
		option, _, _ := strings.Cut(strings.TrimLeft(arg.text, "-"), "=")
		if isOption(arg.text) && listed("exec toolexec vettool ldflags config script-shell node-options", option) {
			return ""
		}
	}
	if name == "pytest" {
		return name
	}
	if len(args) > 1 && slices.Contains(routines, name+" "+args[1].text) {
		return name + " " + args[1].text
	}
	return ""
}
