package login

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/sandbox"
)

const (
	maxFile = 1 << 20 // maxFile also bounds what a program prints.

	// askTimeout leaves a person time to unlock a keychain.
	askTimeout = 30 * time.Second
)

// settings is what the user's files and variables say at one time.
type settings struct {
	Options
	life context.Context

	entries     []entry
	named       []Origin // named lists the origins that settings give for a registry or an index.
	registries  []entry  // registries are the folders of npm's registries, with no login.
	github      []githubHost
	git         gitSettings
	standIns    []string
	authorities []string
	wget        string

	byOrigin sync.Map // byOrigin holds, for each [Origin], a function that finds its logins once.
	withheld sync.Map // withheld holds each [Origin] for which a helper's login was not used.
}

func readSettings(life context.Context, opts Options) *settings {
	s := &settings{Options: opts, life: life}
	s.readNPM()
	s.readYarn()
	s.readIndexes()
	s.readPypirc()
	s.readCargo()
	s.readNetrc() // This comes after the readers that name origins.
	s.readGitHub()
	s.readGit()
	s.readWget()
	return s
}

// find gives an origin's logins in the order in which to try them.
func (s *settings) find(origin Origin) []entry {
	api, git := s.githubLogins(origin)
	found := slices.DeleteFunc(slices.Concat(api, s.entries), func(e entry) bool { return e.origin != origin })
	slices.SortStableFunc(found, func(a, b entry) int { return cmp.Compare(len(b.folder), len(a.folder)) })

	// What git would use comes first, since it is for git's requests alone.
	spelled := slices.DeleteFunc(slices.Clone(s.git.entries), func(e entry) bool { return e.origin != origin })
	return slices.Concat(spelled, s.gitLogins(origin), found, git)
}

func (s *settings) getenv(name string) string { return strings.TrimSpace(sandbox.Getenv(s.Env, name)) }

// place gives the path in a variable, or else a usual one under the home.
func (s *settings) place(variable, usual string) string {
	return cmp.Or(s.getenv(variable), filepath.Join(s.getenv("HOME"), usual))
}

func (s *settings) trusts(path string) bool { return filepath.IsAbs(path) && !s.Untrusted(path) }

// file gives the text of one of the user's files, or nothing if it cannot be read or trusted.
func (s *settings) file(path string) string {
	if !s.trusts(path) {
		return ""
	}
	return textfile.ReadFile(path, maxFile)
}

// programEnv is the user's environment, changed so that a program cannot come from
// the workspace, read a repository's settings or put a question.
func (s *settings) programEnv() []string {
	folders := slices.DeleteFunc(filepath.SplitList(s.getenv("PATH")), func(dir string) bool { return !s.trusts(dir) })
	return slices.Concat(s.Env, []string{
		"PATH=" + cmp.Or(strings.Join(folders, ":"), "/usr/bin:/bin"), "BASH_ENV=", "ENV=",
		"GIT_DIR=" + os.DevNull, "GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "GCM_INTERACTIVE=never",
		"GH_PROMPT_DISABLED=1", "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=0",
	})
}

// ask gives what a script prints, or nothing if it fails.
func (s *settings) ask(script, input string) string {
	ctx, cancel := context.WithTimeout(s.life, askTimeout)
	defer cancel()
	var output boundedText
	code, err := s.Run(ctx, sandbox.Command{Script: script, Env: s.programEnv(), Input: strings.NewReader(input), Output: &output, Errors: io.Discard})
	if code != 0 || err != nil {
		return ""
	}
	return string(output)
}

// boundedText keeps the start of what is written to it.
type boundedText []byte

func (b *boundedText) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), maxFile-len(*b))]...)
	return len(p), nil
}

// ToolProxies are the proxies that the user has set for single tools, which those prefer to HTTPS_PROXY.
type ToolProxies struct {
	NPM, Pip string
	NoProxy  string // npm reaches these hosts directly.
}

// ReadToolProxies reads a few files, and runs nothing.
func ReadToolProxies(opts Options) ToolProxies {
	s := &settings{Options: opts}
	npm := s.npmSettings()
	found := ToolProxies{NPM: cmp.Or(unlessOff(npm["https-proxy"]), unlessOff(npm["proxy"])), Pip: s.getenv("PIP_PROXY"), NoProxy: npm["noproxy"]}
	for _, file := range s.pipFiles() {
		for line := range strings.Lines(s.file(file)) {
			if i := strings.IndexAny(line, "=:"); i > 0 && strings.EqualFold(strings.TrimSpace(line[:i]), "proxy") {
				found.Pip = cmp.Or(found.Pip, strings.TrimSpace(line[i+1:]))
			}
		}
	}
	return found
}

func unlessOff(value string) string {
	if value == "false" || value == "null" {
		return ""
	}
	return value
}
