// Package skill finds SKILL.md folders, lists them for the prompt and provides the tool
// that loads them. It runs nothing in a skill, and writes only to the cache of copies.
package skill

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/prompt/instructions"
	"github.com/belay/belay/internal/tool"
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

const (
	pageSize = tool.MaxText - 256 // This leaves room to say that there is more.
	maxRead  = 8 << 20

	properties = `"name":{"type":"string"},` +
		`"path":{"type":"string","description":"A file or folder of the skill to read instead, relative to it"},` +
		`"offset":{"type":"integer","minimum":0,"description":"Where a cut result said to go on"}`
)

type input struct {
	Name   string `json:"name"`
	Path   string `json:"path"`
	Offset int    `json:"offset"`
}

// Tools gives the skill tool, or nothing if the tool would have no skill to load.
// The tool knows a manual skill only if that skill is among the forced.
func (set Set) Tools(forced []Skill) []tool.Tool {
	set = set.offered()
	set.Skills = append(set.Skills, slices.DeleteFunc(slices.Clone(forced), func(s Skill) bool { return !s.Manual })...)
	if len(set.Skills) == 0 {
		return nil
	}
	return []tool.Tool{{
		Tool:     tool.Declare("skill", "Load a skill's instructions, or read one of its files.", properties, "name"),
		ReadOnly: true,
		Prepare:  tool.Typed(set.prepare),
	}}
}

func (set Set) prepare(in input) (tool.Action, error) {
	s, err := set.Get(in.Name)
	if err != nil {
		return tool.Action{}, err
	}
	name := filepath.Clean(in.Path)
	if rel, err := filepath.Rel(s.Dir, name); err == nil && s.Dir != "" {
		name = rel
	}
	if !fs.ValidPath(name) {
		return tool.Action{}, fmt.Errorf("%s is not in the skill; give a path relative to its folder", in.Path)
	}
	action := tool.Action{Need: tool.Never, Run: func(context.Context, tool.Call) (tool.Result, error) {
		if name == "." || isSkillFile(name) {
			return page(set.Load(s), in.Offset)
		}
		text, err := s.read(name)
		if err != nil {
			return tool.Result{}, err
		}
		return page(text, in.Offset)
	}}
	if s.Dir != "" {
		action.Path = filepath.Join(s.Dir, name) // The user's deny and ask rules then hold for the file.
	}
	return action, nil
}

// read gives a file's text, or a folder's names.
func (s Skill) read(name string) (string, error) {
	if s.Files == nil {
		return "", fmt.Errorf("the skill %s has no files", s.Name)
	}
	if children, err := fs.ReadDir(s.Files, name); err == nil {
		var b strings.Builder
		for _, child := range children {
			fmt.Fprintf(&b, "%q\n", child.Name())
		}
		return b.String(), nil
	}
	f, err := s.Files.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, cut, err := textfile.Read(f, maxRead)
	if cut || strings.ContainsRune(text, 0) {
		return "", fmt.Errorf("%s is not text of up to %d MiB; use a command on it", name, maxRead>>20)
	}
	return text, err
}

func page(text string, offset int) (tool.Result, error) {
	if offset < 0 || offset > len(text) {
		return tool.Result{}, fmt.Errorf("offset %d is not in the text, which ends at %d", offset, len(text))
	}
	end := offset + pageSize
	if end >= len(text) {
		return tool.Result{Text: strings.ToValidUTF8(text[offset:], "")}, nil
	}
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return tool.Result{Text: fmt.Sprintf("%s\n[Cut for length. Go on with offset %d.]", strings.ToValidUTF8(text[offset:end], ""), end)}, nil
}
