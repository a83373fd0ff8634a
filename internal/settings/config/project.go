package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/session"
)

// Project is a project's config file. The file comes with a clone, so it can only
// tighten policy, and may say where code and keys go only once it is trusted.
type Project struct {
	Path    string
	Trusted bool
	Gated   []string // Gated lists the file's settings that need trust, as they are written.

	digest string // The digest is that of the content that was read.
	record string // This file holds the digest that the user trusts.
}

func newProject(paths Paths, path, sum string) Project {
	record := filepath.Join(paths.Home, "trusted", digest(path))
	trusted, err := os.ReadFile(record)
	return Project{Path: path, Trusted: err == nil && sum != "" && string(trusted) == sum, digest: sum, record: record}
}

// addProjects reads the file of every folder down to the workspace, so that a
// nearer file cannot take away what another has tightened.
func (c *Config) addProjects(paths Paths, workspace string, fromEnv settings.Layer) error {
	user, _ := os.Stat(filepath.Join(paths.Config, fileName)) // The user's own folder may be named .belay too.
	for _, dir := range slices.Backward(ancestors(workspace)) {
		path := filepath.Join(dir, ".belay", fileName)
		if info, err := os.Stat(path); err != nil || os.SameFile(info, user) {
			continue
		}
		f, err := readFile(path)
		if err != nil {
			return err
		}
		p := newProject(paths, path, f.digest)
		c.dropUntrusted(&f, &p, fromEnv.Over(c.Defaults))
		c.dropLooser(&f)
		if err := c.add(f); err != nil {
			return err
		}
		c.Projects = append(c.Projects, p)
	}
	return nil
}

// ancestors lists a folder and those above it, short of any folder that all users share.
// It does not stop at a repository's root, which "git init" could move.
func ancestors(dir string) (dirs []string) {
	for {
		dirs = append(dirs, dir)
		parent := filepath.Dir(dir)
		if info, err := os.Stat(parent); err != nil || parent == dir || info.Mode()&fs.ModeSticky != 0 {
			return dirs
		}
		dir = parent
	}
}

// dropUntrusted lists the settings of a project's file that need trust, and drops
// them if the file has none. The user's settings are those that hold without the file.
func (c *Config) dropUntrusted(f *file, p *Project, user settings.Layer) {
	ignored := func(key string, value any) bool {
		p.Gated = append(p.Gated, fmt.Sprintf("%s = %q", key, value))
		if !p.Trusted {
			c.warn("%s: %s is ignored until you have read the file and run 'belay trust'", p.Path, key)
		}
		return !p.Trusted
	}
	// A llama model is a file to load or a thing to download.
	foreign := func(model string) bool {
		return settings.Provider(model) != c.provider(user) || settings.Provider(model) == "llama"
	}
	named := f.Model
	f.Layer = f.Only(func(s *settings.Setting) bool {
		needsTrust := s.Project == settings.IfTrusted || s.Project == settings.IfLocal && slices.ContainsFunc(s.Texts(&f.Layer), foreign)
		return !needsTrust || !ignored(s.File, s.Get(&f.Layer))
	})
	if f.Model != named { // What was meant for a model that is ignored goes with it.
		f.Layer = f.Switch(named, "")
	}
	f.hooks = slices.DeleteFunc(f.hooks, func(h Hook) bool { return ignored("a hook on "+string(h.On), h.Command) })
	for i := range f.hooks {
		f.hooks[i].Confined = true // The agent can change the scripts that hooks run, so they may do no more than it may.
	}
}

// dropLooser drops from a project's file what only the user may set and what
// would loosen the policy. No trust allows either.
func (c *Config) dropLooser(f *file) {
	if IsRemote(f.Sandbox) || f.Sandbox != "" && IsRemote(c.Defaults.Sandbox) {
		c.ignore(f, "its choice of sandbox", "only you can choose the machine that commands run on")
		f.Sandbox = ""
	}
	current := WithPolicy(c.Defaults)
	if c.Defaults.Approve == "" && f.Approve == current.Approve { // With no sandbox the usual mode gives way to asking, unless it was chosen.
		f.Approve = ""
	}
	f.Layer = f.Only(func(s *settings.Setting) bool {
		refused := s.Project == settings.Never && !s.Same(&f.Layer, &current) || s.Project == settings.IfStricter && s.Looser(&f.Layer, &current)
		if refused {
			c.ignore(f, s.File, s.WhyNot)
		}
		return !refused
	})
	for _, s := range settings.Table {
		if _, given := f.places[s.File]; given && s.Project == settings.Never && s.Get(&current) == nil {
			c.ignore(f, s.File, s.WhyNot) // Only the user's file is asked for these tables.
		}
	}
	if len(f.rules[policy.Allow]) > 0 {
		c.ignore(f, "allow", "")
		f.rules[policy.Allow] = nil
	}
	if answers := func(h Hook) bool { return h.On == session.OnApproval }; slices.ContainsFunc(f.hooks, answers) {
		c.ignore(f, "a hook on approval", "")
		f.hooks = slices.DeleteFunc(f.hooks, answers)
	}
	c.tightenLimits(f)
}

func (c *Config) ignore(f *file, what, why string) {
	c.warn("%s: %s is ignored: %s", f.path, what, cmp.Or(why, "a project can only tighten the policy"))
}

// MayImport reports whether a session from another machine may keep its model. The model must be
// of the provider that the user has chosen or, if there is none, of one that no stranger can stand in for.
func (c *Config) MayImport(model string, asked settings.Layer) bool {
	ours, theirs := c.provider(asked.Over(c.Defaults)), settings.Provider(model)
	vendor, known := builtIn(theirs)
	needsUsersKey := ours == "" && known && vendor.NeedsKey
	return theirs != "llama" && (theirs == ours || needsUsersKey)
}

// provider names the provider that a layer chooses, or "" if it leaves that open.
func (c *Config) provider(l settings.Layer) string {
	if l.Model == "" && cmp.Or(l.BaseURL, c.env.Get("OPENAI_BASE_URL")) != "" {
		return "openai"
	}
	return settings.Provider(c.Model(l))
}

func (c *Config) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

// Trust trusts the content that was read, at this path. Any change to the file ends the trust.
func (p Project) Trust() error {
	if err := os.MkdirAll(filepath.Dir(p.record), 0o700); err != nil {
		return err
	}
	return os.WriteFile(p.record, []byte(p.digest), 0o600)
}

// Distrust takes trust back.
func (p Project) Distrust() error {
	if err := os.Remove(p.record); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
