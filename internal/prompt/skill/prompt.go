package skill

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/prompt/instructions"
)

const (
	budget     = 16 << 10 // bytes of the list in the prompt
	shortest   = 64       // characters that a description keeps when the list is too long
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
	var names []string
	for _, f := range files[:min(len(files), filesNamed)] {
		names = append(names, fmt.Sprintf("%q", f.name))
	}
	if len(files) > filesNamed {
		names = append(names, "and more")
	}
	dir, err := set.reach(s, files)
	if err == nil && set.Carry != nil {
		var all []string
		for _, f := range files {
			all = append(all, f.name)
		}
		dir, err = set.Carry(dir, s.Files, all)
	}
	where := fmt.Sprintf("The skill's paths are relative to %q; run its scripts from there by their full paths.", dir)
	if err != nil {
		where = fmt.Sprintf("Commands cannot reach the skill's files: %v.", err)
	}
	return fmt.Sprintf("%s\n%s Read its files with the skill tool: %s", text, where, strings.Join(names, ", "))
}
