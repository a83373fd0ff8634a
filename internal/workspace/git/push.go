package git

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const gitCommand = `^git( -[Cc] \S+| -\S+)* `

// These match a script, or one of its commands.
var (
	pushCommand  = pattern(gitCommand + `push( |$)`)
	fetchCommand = pattern(gitCommand + `(fetch|pull|clone|ls-remote|remote|submodule)( |$)`)
	dryRunFlag   = pattern(` (--dry-run|-[fuqvd]*n[fuqvd]*)( |$)`)
	quietFlag    = pattern(` (--quiet|-[fud]*q[fud]*)( |$)`)
	redirection  = pattern("[>`]|\\$\\(|[^|]\\|[^|]")
	repetition   = pattern(`\b(for|while|until|xargs)\b`)
)

// These match a call's output. A ref's line is as git prints it for a person, or with --porcelain.
var (
	refUpdated  = pattern(`^( [ +*] (\[new [a-z]+\]|[0-9a-f]+\.\.\.?[0-9a-f]+) +\S+ -> \S|[ +*]\t\S+:\S+\t)`)
	refDeleted  = pattern(`^(?: - \[deleted\] +|-\t\S*:(?:refs/heads/|refs/tags/)?)(\S+)`)
	refLeft     = pattern(`^( [!=] \[|[!=]\t)`)
	plainExit   = pattern(`(^|\n)exit code \d+$`)
	nothingSent = pattern(`(?m)^(Everything up-to-date|error: failed to push some refs|fatal: (unable to access|` +
		`Could not read from remote|could not read Username|Authentication failed|No configured push destination|The current branch \S+ has no upstream))`)
)

// Pushed reports whether a script may have sent something to a remote, and gives the refs that git says it deleted there.
// It goes by the commands in the script and by the script's output, of which isWhole says that none has been cut.
func Pushed(script string, commands []string, output string, isWhole bool) (sent bool, deleted []string) {
	var pushes, dryRuns, fetches int
	var quiet bool
	for _, command := range commands {
		switch {
		case fetchCommand().MatchString(command):
			fetches++
		case !pushCommand().MatchString(command):
		case dryRunFlag().MatchString(command):
			dryRuns++
		default:
			pushes++
			quiet = quiet || quietFlag().MatchString(command)
		}
	}
	if pushes == 0 && dryRuns > 0 { // A dry run prints what a push does.
		return false, nil
	}
	sent, deleted = reportedPushes(output)
	if sent || pushes == 0 {
		return sent, deleted
	}
	// A fetch fails in the same words as a push, and a quiet push in a loop may have both failed and succeeded.
	explained := len(nothingSent().FindAllString(output, -1))+min(len(deleted), 1) >= pushes+fetches
	if explained && (!quiet || !repetition().MatchString(script)) {
		return false, deleted
	}
	// If git's words would be in the output, and the script failed without them, it did not get as far as a push that worked.
	allHeard := !quiet && !redirection().MatchString(strings.ReplaceAll(script, "2>&1", "")) && isWhole
	return !allHeard || !plainExit().MatchString(output), deleted
}

// reportedPushes reads the lines that git prints under "To <remote>".
func reportedPushes(output string) (sent bool, deleted []string) {
	inReport := false
	for line := range strings.Lines(output) {
		gone := refDeleted().FindStringSubmatch(line)
		switch {
		case !inReport || refLeft().MatchString(line):
			inReport = inReport || strings.HasPrefix(line, "To ")
		case refUpdated().MatchString(line):
			sent = true
		case gone != nil:
			deleted = append(deleted, gone[1])
		default:
			inReport = strings.HasPrefix(line, "To ")
		}
	}
	return sent, slices.Compact(deleted)
}

// pattern compiles an expression when it is first used, so that start-up does not pay for it.
func pattern(expr string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}
