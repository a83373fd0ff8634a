package runner

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/settings/kit"
)

// skillSpec is a whole skill or, in dialect A, only its place.
type skillSpec struct {
	place string

	Name, Description, Body                      string
	Files                                        []kit.File
	DisableModelInvocation, AllowExecutableFiles bool
}

// UnmarshalJSON takes a string as a place.
func (s *skillSpec) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &s.place)
	}
	type fields skillSpec
	return json.Unmarshal(data, (*fields)(s))
}

func (q *request) skills() (skills []kit.Skill) {
	for _, s := range q.Skills {
		if s.place != "" {
			continue
		}
		skill := kit.Skill{Name: s.Name, Description: s.Description, Body: s.Body, Manual: s.DisableModelInvocation}
		for _, f := range s.Files {
			f.Executable = f.Executable && s.AllowExecutableFiles
			skill.Files = append(skill.Files, f)
		}
		skills = append(skills, skill)
	}
	return skills
}

// findSkills adds the skills that are given by path. A name needs nothing: the server's own skills are always on offer.
func (n *run) findSkills(specs []skillSpec) error {
	for _, s := range specs {
		if !filepath.IsAbs(s.place) {
			continue
		}
		skill, err := n.client.SkillAt(s.place)
		if _, statErr := os.Stat(s.place); errors.Is(err, fs.ErrNotExist) || errors.Is(statErr, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		n.kit.Skills = append(n.kit.Skills, skill)
	}
	return nil
}
