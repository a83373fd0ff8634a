package login

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/sandbox"
)

// maxEntries bounds the search of a workspace's top folder for projects.
const maxEntries = 200

// Project gives stand-ins for the variables that a project's settings for npm and Yarn refer to.
// A command can write those files, so they have no say in where a real token goes.
type Project struct {
	env   []string
	files func() []string
}

// NewProject takes the workspace and the user's whole environment. It reads nothing yet.
func NewProject(dir string, env []string) *Project {
	return &Project{env: env, files: sync.OnceValue(func() []string { return projectFiles(dir) })}
}

// projectFiles lists the workspace's own files, which may be made later, and those that its folders have now.
func projectFiles(dir string) (files []string) {
	top, err := os.Open(dir)
	if err != nil {
		return nil
	}
	defer top.Close()
	entries, _ := top.ReadDir(maxEntries)
	for _, name := range []string{".npmrc", ".yarnrc.yml"} {
		files = append(files, filepath.Join(dir, name))
		for _, entry := range entries {
			if !entry.IsDir() {
				continue
			}
			file := filepath.Join(dir, entry.Name(), name)
			if _, err := os.Stat(file); err == nil {
				files = append(files, file)
			}
		}
	}
	return files
}

// StandIns gives a variable for each that the files refer to, that the user has, and that a command's own lack.
func (p *Project) StandIns(own []string) (env []string) {
	for _, file := range p.files() {
		text := textfile.ReadFile(file, maxFile)
		if !strings.Contains(text, "${") {
			continue
		}
		for _, match := range regexp.MustCompile(`(_password\W*)?\$\{(\w+)`).FindAllStringSubmatch(text, -1) {
			name, value := match[2], StandIn
			if match[1] != "" { // npm decodes this setting.
				value = base64.StdEncoding.EncodeToString([]byte(StandIn))
			}
			isWithheld := sandbox.Getenv(p.env, name) != "" && sandbox.Getenv(own, name) == ""
			if entry := name + "=" + value; isWithheld && !slices.Contains(env, entry) {
				env = append(env, entry)
			}
		}
	}
	return env
}
