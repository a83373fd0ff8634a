// Package surroundings tells a model where it is, and what has changed there since its last turn.
//
// It runs no code from the repository, and leaves out whatever would take more than a moment to find.
package surroundings

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/session"
)

// moment bounds a run of git, and a walk. Either usually takes a hundredth of this time.
const moment = 500 * time.Millisecond

// Place is where a session works.
type Place struct {
	Files    sandbox.Files // This is the workspace on this machine.
	Env      []string      // Env says where git is.
	Excludes func() string // Excludes gives the text of the person's own ignore file.
	Machine  string        // Machine says where commands run, as [ThisMachine] does.
}

// Rules are what a session's policy allows at present.
type Rules struct {
	Limits string                 // This puts the limits in words for the model.
	Hides  func(real string) bool // Hides is true of a path that the model may not learn of.
}

// Survey describes the workspace. The result has no note, since nothing is compared. Seen
// lists the real paths of the files that the model knows.
func (p Place) Survey(ctx context.Context, rules Rules, seen []string) session.WorkspaceSurveyed {
	surveyed, _ := p.survey(ctx, rules, seen)
	return surveyed
}

// Compare is [Place.Survey] with a note of what has changed since an earlier survey.
// If the model has worked since then, changes to files may be its own.
func (p Place) Compare(ctx context.Context, rules Rules, seen []string, earlier session.Survey, hasWorked bool) session.WorkspaceSurveyed {
	surveyed, checkout := p.survey(ctx, rules, seen)
	now := surveyed.Survey

	var news []string
	for _, fact := range [][2]string{{earlier.Date, now.Date}, {earlier.Limits, now.Limits}, {earlier.Head, now.Head}, {earlier.Uncommitted, now.Uncommitted}} {
		if was, is := fact[0], fact[1]; is != was && is != "" {
			news = append(news, is)
		}
	}
	heading := "Changed, and not by your calls: "
	if hasWorked {
		heading = "Changed during or since that turn: "
	}
	if earlier.Folder == now.Folder {
		if changed := p.changedFiles(ctx, rules, earlier, now, checkout); len(changed) > 0 {
			news = append(news, heading+list(changed, maxChangedText)+". Read them again before you rely on them.")
		}
	}
	if len(news) > 0 {
		surveyed.Note = "As this turn begins, this may be new to you.\n" + strings.Join(news, "\n")
	}
	return surveyed
}

func (p Place) survey(ctx context.Context, rules Rules, seen []string) (session.WorkspaceSurveyed, checkout) {
	began := time.Now()
	checkout := p.checkout(ctx, rules)
	top := p.topLevel(rules)
	survey := session.Survey{
		Time: began.UTC(), Folder: workspace.Identity(p.Files.Dir()),
		Date: began.Format("Date: Monday 2006-01-02"), Limits: rules.Limits,
		Branch: checkout.branch, Head: checkout.head, Uncommitted: checkout.uncommitted,
		Files: p.stampAll(checkout.paths, p.relative(seen), top),
	}
	facts := []string{survey.Date, p.Machine, survey.Limits, survey.Head, survey.Uncommitted, describeTopLevel(top)}
	facts = slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
	briefing := "Your surroundings, before your latest calls:\n" + strings.Join(facts, "\n")
	return session.WorkspaceSurveyed{Briefing: briefing, Survey: survey}, checkout
}

// ThisMachine describes the system, and the shell that runs commands on it.
func ThisMachine(shell string) string {
	return fmt.Sprintf("System: %s, %s. Shell: %s", systemName(), runtime.GOARCH, filepath.Base(shell))
}

// RemoteMachine stands for [ThisMachine] where commands run on another machine, which may not have started yet.
const RemoteMachine = "System: Linux. Shell: bash"

// systemName names the system, with a Linux's distribution, which says how its packages are installed.
func systemName() string {
	if runtime.GOOS == "darwin" {
		return "macOS"
	}
	release, _ := os.ReadFile("/etc/os-release") // A minimal container has none.
	for line := range strings.Lines(string(release)) {
		if name, ok := strings.CutPrefix(line, "PRETTY_NAME="); ok {
			return fmt.Sprintf("Linux (%.60s)", strings.Trim(name, "\"'\r\n"))
		}
	}
	return "Linux"
}

// These bound lists of names, in bytes. Two of the first kind are in every session's first request.
const (
	maxListText    = 320
	maxChangedText = 1500
)

// list joins as many items as fit in some bytes, and counts the rest.
func list(items []string, room int) string {
	fitting := 0
	for ; fitting < len(items); fitting++ {
		room -= len(items[fitting]) + len(", ")
		if room < 0 {
			break
		}
	}
	text := strings.Join(items[:fitting], ", ")
	if rest := len(items) - fitting; rest > 0 {
		text = strings.TrimSpace(fmt.Sprintf("%s (%d more not shown)", text, rest))
	}
	return text
}

// show quotes a name unless it is one plain word, since whoever wrote the repository chose it.
// No name can then pass for a line of the prompt, or close the tag around a note.
func show(name string) string {
	isSpecial := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("._-/+@", c)
	}
	if !strings.ContainsFunc(name, isSpecial) {
		return name
	}
	return strings.ReplaceAll(strconv.Quote(name), "<", `\x3c`)
}
