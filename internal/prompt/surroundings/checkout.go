package surroundings

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/workspace/git"
)

// maxTracked is the most files that git is asked to check. At about 3 µs for each, start-up stays well below any peer's.
const maxTracked = 15_000

// checkout is what git says of the workspace. It is zero outside a repository.
type checkout struct {
	branch            string
	head, uncommitted string // These are sentences.

	paths    []string // These paths are uncommitted.
	isListed bool     // Git listed the uncommitted paths.
}

func (p Place) checkout(ctx context.Context, rules Rules) (c checkout) {
	dir := p.Files.Dir()
	repo := git.Find(dir, p.Env)
	if !repo.Confirmed {
		return c
	}
	ctx, cancel := context.WithTimeout(ctx, moment)
	defer cancel()
	if branch, commit, err := repo.Head(ctx); err == nil {
		c.branch = branch
		c.head = describeHead(branch, commit, repo.Operation())
	}
	changes, err := repo.Status(ctx, git.StatusOptions{Excludes: p.Excludes(), MaxTracked: maxTracked})
	if err != nil {
		return c // The model can run git status itself.
	}

	var entries []string
	for _, change := range changes {
		// A path past those that are kept is never shown, so it is only counted.
		isShown := len(c.paths) < maxStamped
		if isShown && rules.Hides(filepath.Join(dir, change.Path)) {
			continue
		}
		c.paths = append(c.paths, change.Path)
		entries = append(entries, describeCode(change.Code)+" "+show(change.Path))
	}
	c.isListed = true
	c.uncommitted = "Uncommitted: nothing"
	if len(entries) > 0 {
		c.uncommitted = "Uncommitted: " + list(entries, maxListText)
	}
	return c
}

func describeHead(branch, commit, operation string) string {
	text := "Git: detached"
	if branch != "" {
		text = "Git: on branch " + show(strings.TrimPrefix(branch, "refs/heads/"))
	}
	if commit == "" {
		text += ", with no commits"
	} else {
		text += fmt.Sprintf(" at %.8s", commit)
	}
	if operation != "" {
		text += ", in the middle of " + operation
	}
	return text
}

// describeCode puts git's two letters into a word, since one of them may be a space.
func describeCode(code string) string {
	switch {
	case code == "??":
		return "untracked"
	case strings.Contains(code, "U"), code == "AA", code == "DD":
		return "conflicted"
	case code[1] == 'D':
		return "deleted"
	case code[1] == ' ':
		return "staged"
	}
	return "modified"
}
