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
	"github.com/belay/belay/session"
)

// Project is a project's config file. It comes with a clone, so it can only
// tighten policy, and says where code and keys go only once it is trusted.
type Project struct {
	Path    string
	Trusted bool
	Gated   []string // the settings in it that need trust, as they are written

	digest string // of the content that was read
	record string // the file that holds the digest that the user trusts
}

// addProjects reads the file of every folder down to the workspace, so that a
// nearer one cannot take away what another has tightened.
func (c *Config) addProjects(paths Paths, workspace string, fromEnv session.Settings) error {
	user, _ := os.Stat(filepath.Join(paths.Config, fileName)) // the home may be a .belay folder too
	for _, dir := range slices.Backward(ancestors(workspace)) {
		path := filepath.Join(dir, ".belay", fileName)
		if info, err := os.Stat(path); err != nil || os.SameFile(info, user) {
			continue
		}
		f, err := readFile(path)
		if err != nil {
			return err
		}
		p := Project{Path: path, digest: f.digest, record: filepath.Join(paths.Home, "trusted", digest(path))}
		trusted, _ := os.ReadFile(p.record) // what cannot be read is not trust
		p.Trusted = string(trusted) == p.digest
		c.gate(&f, &p, overlay(c.defaults, fromEnv))
		c.tighten(&f, path)
		if err := c.add(f); err != nil {
			return err
		}
		c.Projects = append(c.Projects, p)
	}
	return nil
}

// ancestors lists a folder and those above it, short of one that all users share.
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

// gate drops the endpoints of a file that is not trusted. The user's settings
// are those that hold without it.
func (c *Config) gate(f *file, p *Project, user session.Settings) {
	ignored := func(key string, value any) bool {
		p.Gated = append(p.Gated, fmt.Sprintf("%s = %q", key, value))
		if !p.Trusted {
			c.warn("%s: %s is ignored until you have read the file and run 'belay trust'", p.Path, key)
		}
		return !p.Trusted
	}
	// A llama model is a file to load or a thing to download.
	foreign := func(model string) bool {
		return model != "" && (providerOf(model) != c.provider(user) || providerOf(model) == "llama")
	}
	if f.BaseURL != "" && ignored("base_url", f.BaseURL) {
		f.BaseURL = ""
	}
	if f.Agent != "" && ignored("agent", f.Agent) {
		f.Agent = ""
	}
	if foreign(f.Model) && ignored("model", f.Model) {
		f.Model, f.ContextWindow, f.ToolCalls = "", 0, "" // they are that model's
	}
	if slices.ContainsFunc(f.Fallback, foreign) && ignored("fallback", f.Fallback) {
		f.Fallback = nil
	}
	// The agent can change the scripts that they run, so they get no more than it does.
	f.hooks = slices.DeleteFunc(f.hooks, func(h Hook) bool { return ignored("a hook on "+string(h.On), h.Command) })
	for i := range f.hooks {
		f.hooks[i].Confined = true
	}
	if f.LlamaArgs != nil && ignored("llama_args", f.LlamaArgs) {
		f.LlamaArgs = nil
	}
}

// tighten drops what would loosen the policy, which no trust allows.
func (c *Config) tighten(f *file, path string) {
	ignore := func(key string) { c.warn("%s: %s is ignored: a project can only tighten the policy", path, key) }
	if f.Approve != "" && looser(approveModes, f.Approve, cmp.Or(c.defaults.Approve, defaultApprove)) {
		ignore("approve")
		f.Approve = ""
	}
	if f.sandboxes != nil || IsRemote(f.Sandbox) || f.Sandbox != "" && IsRemote(c.defaults.Sandbox) {
		c.warn("%s: its choice of sandbox is ignored: only you can choose the machine that commands run on", path)
		f.Sandbox = ""
	}
	if f.Sandbox != "" && looser(sandboxes, f.Sandbox, cmp.Or(c.defaults.Sandbox, defaultSandbox)) {
		ignore("sandbox")
		f.Sandbox = ""
	}
	if limit := c.defaults.ApprovalTimeoutMS; limit > 0 && f.ApprovalTimeoutMS > limit {
		ignore("approval_timeout")
		f.ApprovalTimeoutMS = 0
	}
	if answers := func(h Hook) bool { return h.On == session.OnApproval }; slices.ContainsFunc(f.hooks, answers) {
		ignore("a hook on approval")
		f.hooks = slices.DeleteFunc(f.hooks, answers)
	}
	if f.taskDepth > c.TaskDepth {
		ignore("task_depth")
		f.taskDepth = -1
	}
	if f.NoCheckpoints {
		ignore("checkpoints")
		f.NoCheckpoints = false
	}
	if f.noWatch {
		ignore("watch")
		f.noWatch = false
	}
	c.tightenLimits(f, ignore)
	if f.undoBudget > 0 {
		ignore("undo_budget")
	}
	if f.retention > 0 {
		c.warn("%s: retention is ignored: only your own config.toml can delete sessions", path)
	}
	if f.models != nil { // a low price would lift a cost limit
		ignore("models")
	}
	if f.agents != nil {
		c.warn("%s: agents is ignored: only your own config.toml can say what an agent may reach", path)
	}
	if f.passEnv != nil {
		c.warn("%s: pass_env is ignored: only you can give your credentials to commands", path)
	}
	if f.endpoints != nil { // one could ask for any variable's value
		c.warn("%s: providers is ignored: only your own config.toml can name endpoints", path)
	}
	if len(f.rules[policy.Allow]) > 0 {
		ignore("allow")
		f.rules[policy.Allow] = nil
	}
}

// provider names the one that settings choose, or "" if they leave it open.
func (c *Config) provider(s session.Settings) string {
	if s.Model == "" && cmp.Or(s.BaseURL, c.env.Get("OPENAI_BASE_URL")) != "" {
		return "openai"
	}
	return providerOf(c.model(s))
}

func (c *Config) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

// Trust trusts the content that was read, at this path. Any change to the file ends it.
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
