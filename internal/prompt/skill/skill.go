// Package skill finds SKILL.md folders, lists them for the prompt and provides the tool
// that loads them. It runs nothing in a skill, and writes only to the cache of copies.
package skill

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/belay/belay/internal/prompt/instructions"
)

// Skill is a set of instructions for one kind of task. It need not come from a disk.
type Skill struct {
	Name        string
	Description string // This is a single line.
	Body        string
	Manual      bool // Only a person can load the skill.

	Files fs.FS  // These files come with the skill. It may be nil.
	Dir   string // Commands find Files in this folder. It is "" if they need a copy.
}

// Set is the skills of a session.
type Set struct {
	Skills []Skill // These are sorted by name.
	Cache  string  // This folder takes copies of the files that commands cannot otherwise reach.

	// Carry is set if commands run on another machine. It copies some files of a folder there, and gives their new folder.
	Carry func(dir string, from fs.FS, names []string) (string, error)
}

// Get finds a skill by its name, in any case.
func (set Set) Get(name string) (Skill, error) {
	var names []string
	for _, s := range set.Skills {
		if strings.EqualFold(s.Name, name) {
			return s, nil
		}
		names = append(names, s.Name)
	}
	if len(names) == 0 {
		return Skill{}, fmt.Errorf("skill %.80q: there are no skills", name)
	}
	return Skill{}, fmt.Errorf("skill %.80q: there is none of that name, only %.2000s", name, strings.Join(names, ", "))
}

// offered gives the part of the set that a model may choose from.
func (set Set) offered() Set {
	set.Skills = slices.DeleteFunc(slices.Clone(set.Skills), func(s Skill) bool { return s.Manual })
	return set
}

const (
	budget     = 16 << 10 // This bounds the list in the prompt, in bytes.
	shortest   = 64       // A description keeps this many characters when the list is too long.
	filesNamed = 50
)

// Listing is the part of the prompt that offers the skills, with a warning if it had to be cut.
func (set Set) Listing() (text, warning string) {
	skills := set.offered().Skills
	if len(skills) == 0 {
		return "", ""
	}
	limit := maxDescription
	text = list(skills, limit)
	for len(text) > budget && limit > shortest {
		limit = max(limit*7/8, shortest)
		text = list(skills, limit)
		warning = fmt.Sprintf("the list of skills may have %d KiB, so descriptions were cut to %d characters", budget>>10, limit)
	}
	if len(text) > budget {
		text = text[:strings.LastIndexByte(text[:budget], '\n')+1]
		left := len(skills) - strings.Count(text, "\n")
		warning += fmt.Sprintf(" and the last %d skills left out; --skill still loads them", left)
		text += fmt.Sprintf("[%d more were left out for length.]", left)
	}
	return "When a task fits one of these skills, load it with the skill tool before you start, and follow it.\n" +
		instructions.Section("skills", "", strings.TrimSpace(text)), warning
}

func list(skills []Skill, limit int) string {
	var b strings.Builder
	for _, s := range skills {
		fmt.Fprintf(&b, "- %s: %s\n", s.Name, shorten(s.Description, limit))
	}
	return b.String()
}

// Load gives a skill as the model reads it: where its files are, and its instructions.
func (set Set) Load(s Skill) string {
	text := instructions.Section("skill", fmt.Sprintf("name=%q", s.Name), s.Body)
	files := s.contents()
	if len(files) == 0 {
		return text
	}
	var all, names []string
	for _, f := range files {
		all = append(all, f.name)
		names = append(names, fmt.Sprintf("%q", f.name))
	}
	if len(names) > filesNamed {
		names = append(names[:filesNamed], "and more")
	}
	dir, err := set.reach(s, files)
	if err == nil && set.Carry != nil {
		dir, err = set.Carry(dir, s.Files, all)
	}
	where := fmt.Sprintf("The skill's paths are relative to %q; run its scripts from there by their full paths.", dir)
	if err != nil {
		where = fmt.Sprintf("Commands cannot reach the skill's files: %v.", err)
	}
	return fmt.Sprintf("%s\n%s Read its files with the skill tool: %s", text, where, strings.Join(names, ", "))
}
