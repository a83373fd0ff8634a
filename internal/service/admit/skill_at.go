package admit

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/prompt/skill"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/session"
)

// maxSkillBytes bounds the files of a skill that is copied into a kit.
const maxSkillBytes = 16 << 20

// SkillAt reads the skill in a folder under a server's roots, for a kit to bring.
func (c *Service) SkillAt(dir string) (kit.Skill, error) {
	folder, err := c.Reach(dir)
	if err != nil {
		return kit.Skill{}, fmt.Errorf("the skill at %.200q: %w", dir, err)
	}
	files, err := c.Home.Archive.Open(folder)
	if err != nil {
		return kit.Skill{}, err
	}
	parent := filepath.Dir(folder)
	for _, e := range skill.Find(files, []skill.Place{{Dir: parent, Project: parent}}, c.Home.Archive.Private) {
		switch {
		case filepath.Dir(e.Path) != folder:
		case e.Err != nil:
			return kit.Skill{}, fmt.Errorf("%w skill: %s", session.ErrInvalid, e.Problem())
		default:
			files, err := skillFiles(e.Files)
			return kit.Skill{Name: e.Name, Description: e.Description, Body: e.Body, Manual: e.Manual, Files: files}, err
		}
	}
	return kit.Skill{}, fmt.Errorf("%w skill: %.200q: %w", session.ErrInvalid, dir, os.ErrNotExist)
}

func skillFiles(folder fs.FS) (files []kit.File, _ error) {
	if folder == nil {
		return nil, nil
	}
	left := int64(maxSkillBytes)
	err := fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || path == "SKILL.md" {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		left -= info.Size()
		if left < 0 {
			return fmt.Errorf("%w skill: its files are over the limit of %d MiB", session.ErrInvalid, maxSkillBytes>>20)
		}
		data, err := fs.ReadFile(folder, path)
		files = append(files, kit.File{Path: path, Content: string(data), Executable: info.Mode()&0o100 != 0})
		return err
	})
	return files, err
}
