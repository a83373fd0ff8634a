// Package surroundings tells a model where it is, and what has changed there since its last turn.
//
// It runs no code from the repository, and leaves out whatever would take more than a moment to find.
package surroundings

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace"
	"github.com/belay/belay/session"
)

// moment bounds a run of git, and a walk. A usual one takes a hundredth of it.
const moment = 500 * time.Millisecond

// Place is where a session works.
type Place struct {
	Files    sandbox.Files // This is the workspace on this machine.
	Env      []string      // It says where git is.
	Excludes func() string // It gives the text of the person's own ignore file.
	Machine  string        // It says where commands run, as [ThisMachine] does.
}

// Rules are what a session's policy allows at present.
type Rules struct {
	Limits string                 // They are put in words for the model.
	Hides  func(real string) bool // It is true of a path that the model may not learn of.
}

// Survey looks at the workspace. The result has no note, since nothing is compared. Seen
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
