package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/session"
)

const (
	daytona    = "daytona"
	daytonaKey = "DAYTONA_API_KEY"
)

var sandboxes = []string{"none", "os"}

// Sandbox is a remote sandbox: a table such as [sandboxes.NAME] in the user's config.
type Sandbox struct {
	Name string `toml:"-"`

	// URL and Token are a sandbox-agent daemon's or, for Daytona, those of its API.
	URL   string `toml:"url"`
	Token string `toml:"token"`

	Daytona  bool   `toml:"-"`
	Snapshot string `toml:"snapshot"`
	Image    string `toml:"image"`
	Target   string `toml:"target"`

	// Dir is the remote folder under which each session gets a folder.
	Dir string `toml:"dir"`

	// Isolated says that commands can harm nothing that matters there, so that mode auto may run them.
	Isolated bool `toml:"isolated"`
}

// IsRemote reports whether a value of the sandbox setting names another machine.
func IsRemote(name string) bool { return name != "" && !slices.Contains(sandboxes, name) }

const sandboxForm = "write a table like [sandboxes.NAME], with a daemon's url and any of token, dir and isolated, " +
	"or with a Daytona snapshot or image and any of target and dir"

func (f *file) setSandbox(name string, table any) error {
	if given, _ := table.(map[string]any); given["copy_login"] != nil {
		return fmt.Errorf("remove copy_login from sandbox %s: a login stays on this machine, so give the agent an API key", name)
	}
	var s Sandbox
	err := decodeTable(table, &s, sandboxForm)
	s.Daytona = name == daytona || s.Snapshot+s.Image != ""
	badDaytona := s.Daytona && (s.URL+s.Token != "" || s.Snapshot != "" && s.Image != "")
	badDaemon := !s.Daytona && (s.URL == "" || s.Target != "")
	switch {
	case err != nil, badDaytona, badDaemon:
		return cmp.Or(err, errors.New(sandboxForm))
	case !IsRemote(name) || settings.CheckSandbox(name) != nil:
		return fmt.Errorf("a sandbox cannot be named %q: the name is belay's own, or has more than letters, digits, - and _", name)
	case settings.CheckBaseURL(s.URL) != nil:
		return fmt.Errorf("the url of sandbox %s must be like https://HOST:2468, with no user name or password", name)
	case s.Dir != "" && !path.IsAbs(s.Dir):
		return fmt.Errorf("the dir of sandbox %s must be an absolute path", name)
	case strings.ContainsFunc(s.Image, func(r rune) bool { return r <= ' ' }):
		return fmt.Errorf("the image of sandbox %s must be a name such as registry/image:tag", name)
	}
	f.sandboxes[name] = s
	return nil
}

// knownSandbox refuses a name that is neither built in nor configured.
func (c *Config) knownSandbox(name string) error {
	names := slices.Concat(sandboxes, settings.Union([]string{daytona}, slices.Collect(maps.Keys(c.sandboxes))))
	return settings.OneOf("sandbox", name, names)
}

// Sandbox gives the remote sandbox of a name for which [IsRemote] holds, with its defaults and its key.
func (c *Config) Sandbox(name string) (Sandbox, error) {
	if err := c.knownSandbox(name); err != nil {
		return Sandbox{}, fmt.Errorf("%w setting: %w", session.ErrInvalid, err)
	}
	s := c.sandboxes[name]
	s.Name, s.Dir, s.Daytona = name, path.Clean(cmp.Or(s.Dir, "/tmp")), s.Daytona || name == daytona
	var err error
	if !s.Daytona {
		s.Token, _, err = c.env.Expand(s.Token)
	} else {
		s.URL, s.Token = cmp.Or(c.env.value("DAYTONA_API_URL"), "https://app.daytona.io/api"), c.env.value(daytonaKey)
		s.Isolated = true
		s.Target = cmp.Or(s.Target, c.env.value("DAYTONA_TARGET"))
		if s.Snapshot+s.Image == "" {
			s.Snapshot = c.env.value("DAYTONA_SNAPSHOT")
		}
		if s.Token == "" {
			err = fmt.Errorf("the variable %s is not set", daytonaKey)
		} else if settings.CheckBaseURL(s.URL) != nil {
			err = errors.New("DAYTONA_API_URL must be like https://app.daytona.io/api")
		}
	}
	if err != nil {
		return s, fmt.Errorf("%w sandbox %s: %w", session.ErrInvalid, name, err)
	}
	return s, nil
}
