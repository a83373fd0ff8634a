package client

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/belay/belay/internal/settings/kit"
)

// skillsFolder holds the files of a kit's skills, in a workspace that belay has made.
// Other sessions cannot read that, as they can the cache, and it goes with its session.
const skillsFolder = ".belay-skills"

func skillFolder(s kit.Skill) string { return filepath.Join(skillsFolder, "skill-"+s.Name) }

// placeSkills writes through a root, because commands may have left links in the workspace.
func (o outfit) placeSkills(workspace string) error {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	err = root.RemoveAll(skillsFolder)
	write := func(name, content string, mode fs.FileMode) {
		if err == nil {
			err = root.MkdirAll(filepath.Dir(name), 0o700)
			if err == nil {
				err = root.WriteFile(name, []byte(content), mode)
			}
		}
	}
	for _, s := range o.Skills {
		for _, f := range s.Files {
			write(filepath.Join(skillFolder(s), path.Clean(f.Path)), f.Content, modeOf(f))
		}
		if len(s.Files) > 0 {
			write(filepath.Join(skillsFolder, ".gitignore"), "*\n", 0o600)
		}
	}
	return err
}

func modeOf(f kit.File) fs.FileMode {
	if f.Executable {
		return 0o700
	}
	return 0o600
}
