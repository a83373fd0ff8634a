package assemble

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool/mcp"
)

// mcpServers is a source with the sandboxes that keep its commands from outliving belay.
type mcpServers struct {
	*mcp.Source
	options mcp.Options
	boxes   []sandbox.Sandbox

	mu       sync.Mutex
	held     []string // Sign-ins and helpers have brought these secrets.
	redactor *redact.Redactor
}

func (h *Home) serverLists() string { return filepath.Join(h.Paths.Home, "mcp") }

// serverEnv gives the person's own servers what holds no credential, and their proxy with its password.
// It also names the variables that they lack.
func (h *Home) serverEnv(cfg *config.Config) (env config.Env, withheld []string) {
	base := h.personalEnv.Without(cfg.Secrets).ServerEnv()
	env = slices.DeleteFunc(h.harmlessEnv().Without(cfg.Secrets), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return base.Get(name) != ""
	})
	env = append(env, base...)
	for _, v := range h.Env.Variables() {
		if v.Value != "" && env.Get(v.Name) != v.Value {
			withheld = append(withheld, v.Name)
		}
	}
	return env, withheld
}

// newServers takes over confined, which may be nil if no server needs it.
func (h *Home) newServers(cfg *config.Config, servers []config.Server, dir, lists string, confined sandbox.Sandbox, watch sandbox.Watcher) *mcpServers {
	s := &mcpServers{redactor: h.Redactor.With(cfg.Secrets...)}
	env, withheld := h.serverEnv(cfg)
	host, err := local.New(local.Options{Dir: dir, Env: env, Watcher: watch})
	if err == nil {
		s.boxes = append(s.boxes, host)
	}
	if confined != nil {
		s.boxes = append(s.boxes, confined)
	}
	s.options = mcp.Options{
		Servers: servers, Lists: lists, Logins: h.logins(), Mask: s.mask, Hold: s.hold, Withheld: withheld,
		Sandbox: func(def config.Server) (sandbox.Sandbox, error) {
			if def.Confined {
				return confined, nil
			}
			return host, err
		},
	}
	s.Source = mcp.New(s.options)
	return s
}

func (s *mcpServers) hold(secrets ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, secret := range secrets {
		if secret != "" && !slices.Contains(s.held, secret) {
			s.held = append(s.held, secret)
		}
	}
	s.redactor = s.redactor.With(secrets...)
}

func (s *mcpServers) mask(text string) string {
	s.mu.Lock()
	redactor := s.redactor
	s.mu.Unlock()
	return redactor.Text(text)
}

// Secrets implements [tool.Source].
func (s *mcpServers) Secrets() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.held)
}

func (s *mcpServers) Close() error {
	err := s.Source.Close()
	for _, box := range s.boxes {
		err = errors.Join(err, box.Close())
	}
	return err
}
