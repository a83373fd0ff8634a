package turn

import (
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/session"
)

// notePush tells the journal of a call that may have pushed. By itself that sees only a push which moves a remote-tracking branch.
func (t *turn) notePush(j job, f session.CallFinished) {
	changes := t.top().Changes
	if changes == nil || j.tool.ReadOnly {
		return
	}
	var commands []string
	for _, finding := range j.verdict.Findings {
		commands = append(commands, finding.Subject)
	}
	sent, deleted := pushed(j.action.Command, commands, f)
	for _, ref := range deleted {
		changes.Journal.Beyond(j.ID, ref, checkpoint.DeletedByPush)
	}
	if sent {
		changes.Journal.Pushed(j.ID)
	}
}

const gitCommand = `^git( -[Cc] \S+| -\S+)* `

// These match a script, or one of its commands.
var (
	pushCommand  = regexp.MustCompile(gitCommand + `push( |$)`)
	fetchCommand = regexp.MustCompile(gitCommand + `(fetch|pull|clone|ls-remote|remote|submodule)( |$)`)
	dryRunFlag   = regexp.MustCompile(` (--dry-run|-[fuqvd]*n[fuqvd]*)( |$)`)
	quietFlag    = regexp.MustCompile(` (--quiet|-[fud]*q[fud]*)( |$)`)
	redirection  = regexp.MustCompile("[>`]|\\$\\(|[^|]\\|[^|]")
	repetition   = regexp.MustCompile(`\b(for|while|until|xargs)\b`)
)

// These match a call's output. A ref's line is as git prints it for a person, or with --porcelain.
var (
	refUpdated  = regexp.MustCompile(`^( [ +*] (\[new [a-z]+\]|[0-9a-f]+\.\.\.?[0-9a-f]+) +\S+ -> \S|[ +*]\t\S+:\S+\t)`)
	refDeleted  = regexp.MustCompile(`^(?: - \[deleted\] +|-\t\S*:(?:refs/heads/|refs/tags/)?)(\S+)`)
	refLeft     = regexp.MustCompile(`^( [!=] \[|[!=]\t)`)
	plainExit   = regexp.MustCompile(`(^|\n)exit code \d+$`)
	nothingSent = regexp.MustCompile(`(?m)^(Everything up-to-date|error: failed to push some refs|fatal: (unable to access|` +
		`Could not read from remote|could not read Username|Authentication failed|No configured push destination|The current branch \S+ has no upstream))`)
)

// pushed judges a call by its script, the commands in that, and its result. It reports whether
// a remote may have been sent something, and gives the refs that git says it deleted there.
func pushed(script string, commands []string, f session.CallFinished) (sent bool, deleted []string) {
	var pushes, dryRuns, fetches int
	var quiet bool
	for _, command := range commands {
		switch {
		case fetchCommand.MatchString(command):
			fetches++
		case !pushCommand.MatchString(command):
		case dryRunFlag.MatchString(command):
			dryRuns++
		default:
			pushes, quiet = pushes+1, quiet || quietFlag.MatchString(command)
		}
	}
	if pushes == 0 && dryRuns > 0 { // a dry run prints what a push does
		return false, nil
	}
	sent, deleted = reportedPushes(f.Output)
	if sent || pushes == 0 {
		return sent, deleted
	}
	// A fetch fails in the same words as a push, and a quiet push in a loop may have both failed and succeeded.
	explained := len(nothingSent.FindAllString(f.Output, -1))+min(len(deleted), 1) >= pushes+fetches
	if explained && (!quiet || !repetition.MatchString(script)) {
		return false, deleted
	}
	// If git's words would be in the output, and the script failed without them, it did not get as far as a push that worked.
	allHeard := !quiet && !redirection.MatchString(strings.ReplaceAll(script, "2>&1", "")) && len(f.Output) < tool.MaxText/2
	return !allHeard || !plainExit.MatchString(f.Output), deleted
}

// reportedPushes reads the lines that git prints under "To <remote>".
func reportedPushes(output string) (sent bool, deleted []string) {
	inReport := false
	for line := range strings.Lines(output) {
		gone := refDeleted.FindStringSubmatch(line)
		switch {
		case !inReport || refLeft.MatchString(line):
			inReport = inReport || strings.HasPrefix(line, "To ")
		case refUpdated.MatchString(line):
			sent = true
		case gone != nil:
			deleted = append(deleted, gone[1])
		default:
			inReport = strings.HasPrefix(line, "To ")
		}
	}
	return sent, slices.Compact(deleted)
}
