package workspace

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/checkpoint"
)

// Excludes gives the text of the person's own ignore file, which git applies to all their repositories.
func Excludes(env []string) string {
	home := sandbox.Getenv(env, "HOME")
	folder := filepath.Join(cmp.Or(sandbox.Getenv(env, "XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git")
	configs := []string{filepath.Join(folder, "config"), filepath.Join(home, ".gitconfig")}
	if only := sandbox.Getenv(env, "GIT_CONFIG_GLOBAL"); only != "" {
		configs = []string{only}
	}
	path := filepath.Join(folder, "ignore")
	setting := regexp.MustCompile(`(?im)^[ \t]*excludesfile[ \t]*=[ \t]*(?:"([^"\n]*)"|([^#;\r\n]*))`)
	for _, config := range configs {
		for _, match := range setting.FindAllStringSubmatch(readText(config), -1) {
			path = strings.TrimSpace(match[1] + match[2])
		}
	}
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		path = filepath.Join(home, rest)
	}
	return readText(path)
}

// readText follows links, since people keep such files in a repository of their own. As in git, an unreadable file is empty.
func readText(path string) string {
	real, err := filepath.EvalSymlinks(path)
	if err != nil {
		return ""
	}
	data, _ := checkpoint.ReadFile(real)
	return string(data)
}
