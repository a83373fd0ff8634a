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
	"github.com/belay/belay/internal/tool"
)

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
