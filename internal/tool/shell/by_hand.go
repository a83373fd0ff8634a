package shell

import (
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"github.com/belay/belay/internal/sandbox"
)

// A command should give the result that it gives by hand. This file tells the model where it may not have.

// maxSimple bounds the scripts that are parsed here, since the parser recurses with no limit.
const maxSimple = 4 << 10

// isSimple reports whether a script is just one command, with no redirection and no other command in its arguments.
func isSimple(script string) bool {
	if len(script) > maxSimple {
		return false
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil || len(file.Stmts) != 1 || int(file.Stmts[0].End().Offset()) != len(script) {
		return false
	}
	simple := true
	syntax.Walk(file, func(node syntax.Node) bool {
		if node, ok := node.(*syntax.Stmt); ok {
			_, calls := node.Cmd.(*syntax.CallExpr)
			_, declares := node.Cmd.(*syntax.DeclClause)
			isPlain := len(node.Redirs) == 0 && !node.Negated && !node.Semicolon.IsValid()
			simple = simple && node == file.Stmts[0] && (calls || declares) && isPlain
		}
		return simple
	})
	return simple
}

func firstWord(script string) string {
	word, _, _ := strings.Cut(strings.TrimSpace(script), " ")
	return word
}

// words splits a text into what could be the names of programs, options and variables.
func words(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c != '_' && c != '-' && !unicode.IsLetter(c) && !unicode.IsDigit(c) })
}

func hasAny(words []string, wanted ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
}

// needsUnlisting reports whether a script must be kept out of its shell's arguments. A script that is typed by hand is
// not there, and so "pkill -f server; ./server" does not end its own shell.
func needsUnlisting(script string) bool {
	if isSimple(script) { // The shell becomes the program, unless it has work of its own.
		return slices.Contains([]string{".", "source", "eval"}, firstWord(script))
	}
	// An unlisted script runs in an eval, which would spring a trap on ERR a second time and show in a trace.
	all := words(script)
	trapsErrors := hasAny(all, "trap") && hasAny(all, "ERR")
	mustStayListed := trapsErrors || traces(all)
	return !mustStayListed || hasAny(all, "ps", "pgrep", "pkill")
}

// traces reports whether a script's words turn tracing on, as "set -eux" does.
func traces(words []string) bool {
	for i := 1; i < len(words); i++ {
		if words[i-1] == "set" && strings.HasPrefix(words[i], "-") && strings.Contains(words[i], "x") {
			return true
		}
	}
	return hasAny(words, "xtrace")
}

// ending is what is known of a command that has ended.
type ending struct {
	command
	process sandbox.Process
	output  string // A long output has only its two ends here.
	failed  bool
}

// differences gives a line for each thing in how the command was started that may have changed its result.
func (e ending) differences() string {
	var notes []string
	noteIf := func(applies bool, note string) {
		if applies {
			notes = append(notes, note)
		}
	}
	changesOnlyItsShell := slices.Contains([]string{"cd", "pushd", "export", "unset", "alias", "umask", "ulimit"}, firstWord(e.script)) ||
		strings.HasSuffix(strings.TrimSpace(e.script), "/activate")
	noteIf(changesOnlyItsShell && !e.failed && e.output == "" && isSimple(e.script),
		"[Each call is a fresh shell in the workspace, so this has no effect on the next. Put both in one command, with &&.]")

	variables := e.variables()
	noteIf(variables != "", "[belay sets "+variables+" for commands, as nobody attends them. A command may unset or replace any of these.]")

	lower := strings.ToLower(e.output)
	terminalSigns := []string{"/dev/tty", "not a tty", "not a terminal", "terminal is required", "inappropriate ioctl", "eof when reading a line", "raw mode is not supported"}
	noteIf(strings.Contains(lower, "/dev/tty: no such device") || e.failed && containsAny(lower, terminalSigns),
		"[Commands have no terminal, and their stdin is empty. Give answers by flags or a pipe, or run the program under script(1) for a terminal.]")

	// Curl draws no meter over an answer that goes to a terminal. To a pipe it writes an answer in
	// blocks, which end inside lines, and the meter then goes back over the start of each such line.
	const block = 4 << 10
	noteIf(len(e.output) >= block && strings.Contains(e.output, "% Total    % Received"),
		"[With no terminal, curl mixes its progress meter into an answer, and may have overwritten parts of it. For the exact text, use curl -sS.]")

	noteIf(containsAny(e.script, []string{"ulimit -u", "ulimit -a", "ulimit -Su", "ulimit -Hu"}),
		"[The limit on processes may be belay's, which is set under [limits] in config.toml.]")

	if apart, ok := e.process.(sandbox.Apart); ok {
		all := words(e.script)
		listsAll := hasAny(all, "ps") && hasAny(all, "aux", "auxww", "ax", "-A", "-e", "-ef", "-eo")
		foundNone := e.failed && hasAny(all, "pgrep", "pkill", "pidof", "killall", "lsof", "fuser")
		noteIf(apart.HidesProcesses() && (listsAll || foundNone), "[Commands see only this session's processes, and not the user's.]")
		userSigns := []string{"nobody nogroup", "nobody nobody", "(nogroup)", "(nobody)", "uid 65534", "Bad owner"}
		noteIf(apart.HidesUsers() && containsAny(e.output, userSigns), "[To commands, every other user and group, root included, shows as nobody or nogroup.]")
	}
	return strings.Join(notes, "\n")
}

// variables gives those of belay's variables that a command has read, shown, or named in its failure.
func (e ending) variables() string {
	var named []string
	for _, entry := range unattended() {
		name, _, _ := strings.Cut(entry, "=")
		isRead := containsAny(e.script, []string{"$" + name, "${" + name, "printenv " + name, `"` + name + `"`, "'" + name + "'"})
		isShown := strings.HasPrefix(e.output, entry+"\n") || strings.Contains(e.output, "\n"+entry+"\n")
		isBlamed := e.failed && strings.Contains(e.output, name) && hasAny(words(e.output), name)
		if isRead || isShown || isBlamed {
			named = append(named, entry)
		}
	}
	return strings.Join(named, " ")
}
