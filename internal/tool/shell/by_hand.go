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

// needsUnlisting reports whether a script must be kept out of its shell's arguments. By hand it is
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
	output  string // It has only the two ends of a long one.
	failed  bool
}

// differences gives a line for each thing in how the command was started that may have changed its result.
func (e ending) differences() string {
	notes := []string{e.shellNote(), e.variablesNote(), e.terminalNote(), e.meterNote(), e.limitNote()}
	if apart, ok := e.process.(sandbox.Apart); ok {
		notes = append(notes, e.processesNote(apart), e.usersNote(apart))
	}
	return joinNotes(notes...)
}

func joinNotes(notes ...string) string {
	return strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "\n")
}

func (e ending) shellNote() string {
	changesOnlyItsShell := slices.Contains([]string{"cd", "pushd", "export", "unset", "alias", "umask", "ulimit"}, firstWord(e.script)) ||
		strings.HasSuffix(strings.TrimSpace(e.script), "/activate")
	if !changesOnlyItsShell || e.failed || e.output != "" || !isSimple(e.script) {
		return ""
	}
	return "[Each call is a fresh shell in the workspace, so this has no effect on the next. Put both in one command, with &&.]"
}

// variablesNote names belay's variables where a command has read them, shown them, or failed with a word of them.
func (e ending) variablesNote() string {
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
	if len(named) == 0 {
		return ""
	}
	return "[belay sets " + strings.Join(named, " ") + " for commands, as nobody attends them. A command may unset or replace any of these.]"
}

func (e ending) terminalNote() string {
	output := strings.ToLower(e.output)
	signs := []string{"/dev/tty", "not a tty", "not a terminal", "terminal is required", "inappropriate ioctl", "eof when reading a line", "raw mode is not supported"}
	if !strings.Contains(output, "/dev/tty: no such device") && (!e.failed || !containsAny(output, signs)) {
		return ""
	}
	return "[Commands have no terminal, and their stdin is empty. Give answers by flags or a pipe, or run the program under script(1) for a terminal.]"
}

// meterNote is for curl, which draws no meter over an answer that goes to a terminal. To a pipe it writes an answer
// in blocks, which end inside lines, and the meter then goes back over the start of each such line.
func (e ending) meterNote() string {
	const block = 4 << 10
	if len(e.output) < block || !strings.Contains(e.output, "% Total    % Received") {
		return ""
	}
	return "[With no terminal, curl mixes its progress meter into an answer, and may have overwritten parts of it. For the exact text, use curl -sS.]"
}

func (e ending) limitNote() string {
	if !containsAny(e.script, []string{"ulimit -u", "ulimit -a", "ulimit -Su", "ulimit -Hu"}) {
		return ""
	}
	return "[The limit on processes may be belay's, which is set under [limits] in config.toml.]"
}

func (e ending) processesNote(apart sandbox.Apart) string {
	all := words(e.script)
	listsAll := hasAny(all, "ps") && hasAny(all, "aux", "auxww", "ax", "-A", "-e", "-ef", "-eo")
	foundNone := e.failed && hasAny(all, "pgrep", "pkill", "pidof", "killall", "lsof", "fuser")
	if !apart.HidesProcesses() || !listsAll && !foundNone {
		return ""
	}
	return "[Commands see only this session's processes, and not the user's.]"
}

func (e ending) usersNote(apart sandbox.Apart) string {
	if !apart.HidesUsers() || !containsAny(e.output, []string{"nobody nogroup", "nobody nobody", "(nogroup)", "(nobody)", "uid 65534", "Bad owner"}) {
		return ""
	}
	return "[To commands, every other user and group, root included, shows as nobody or nogroup.]"
}
