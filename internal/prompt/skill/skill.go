// Package skill finds SKILL.md folders, lists them for the prompt and provides
// the tool that loads them.
package skill

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// Skill is a set of instructions for one kind of task. It need not come from a disk.
type Skill struct {
	Name        string
	Description string // one line
	Body        string
	Manual      bool // only a person can load it

	Files fs.FS  // what comes with it; may be nil
	Dir   string // where commands find Files, or "" if they need a copy
}

// Set is the skills of a session.
type Set struct {
	Skills []Skill // sorted by name
	Cache  string  // the folder for copies of files that commands cannot otherwise reach

	// Carry, if commands run on another machine, gives the folder in which they find some files of one here.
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

// offered is the part of the set that a model may choose from.
func (set Set) offered() Set {
	set.Skills = slices.DeleteFunc(slices.Clone(set.Skills), func(s Skill) bool { return s.Manual })
	return set
}
