// Package machine has what a person can do only on the machine that they are at: examine it, set it up, try its MCP
// servers, and move its sessions to a cluster. It runs no turn, and no server offers it.
package machine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/assemble"
	"github.com/belay/belay/internal/guard/policy/grants"
	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/prompt/skill"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/catalog"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/workspace/place"
	"github.com/belay/belay/internal/workspace/walk"
	"github.com/belay/belay/session"
)

// Machine gathers those services.
type Machine struct {
	Doctor   Doctor
	Setup    Setup
	Terminal Terminal
	Grants   Grants
	MCP      assemble.MCP
	Migrator Migrator
}

type (
	// Choices lists what an editor may offer for a session.
	Choices = assemble.Choices
	// Server is the status of an MCP server.
	Server = assemble.Server
)

// ServerConnected is the state of an MCP server that works.
const ServerConnected = assemble.ServerConnected

// New starts nothing.
func New(parts assemble.Assembler, registry *owner.Registry) Machine {
	home := parts.Home
	return Machine{Doctor{parts, registry}, Setup{home, parts.Models}, Terminal{home}, Grants{home, registry}, assemble.MCP{Home: home}, Migrator{home, registry}}
}

// ProjectGrant is a grant that holds in every session of a workspace.
type ProjectGrant = grants.Grant

// Grants lists the grants that are kept for workspaces, oldest first. Beside an error, it gives those that it could read.
type Grants struct {
	home     *assemble.Home
	registry *owner.Registry
}

// All lists the grants of every workspace.
func (g Grants) All() ([]ProjectGrant, error) { return grants.In(g.home.Paths.Home).List() }

// In lists the grants of one workspace.
func (g Grants) In(dir string) ([]ProjectGrant, error) {
	dir, err := place.Real(dir)
	if err != nil {
		return nil, err
	}
	return grants.In(g.home.Paths.Home).Project(dir).List()
}

// Inherited lists the grants of a session's workspace that hold in the session.
func (g Grants) Inherited(ctx context.Context, id string) ([]ProjectGrant, error) {
	log, err := g.registry.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	return g.home.Project(log.State().Settings).List()
}

// Terminal does what a person asks at a terminal beside their session's turns.
type Terminal struct{ home *assemble.Home }

// Shell runs a person's own command, unconfined and with their whole environment, and gives its
// exit code. Nothing is recorded, and nothing that it starts outlives the call.
func (t Terminal) Shell(ctx context.Context, dir, script string, output io.Writer) (int, error) {
	box, err := assemble.Unconfined(dir, t.home.Env)
	if err != nil {
		return 0, err
	}
	defer box.Close()
	p, err := box.Start(ctx, sandbox.Command{Script: script, Output: output})
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, p.Stop)()
	exit, err := p.Wait()
	return exit.Code, err
}

// Files lists up to limit files of a workspace that git would not ignore, as far as it gets before ctx ends.
func (t Terminal) Files(ctx context.Context, dir string, limit int) (names []string) {
	box, err := assemble.Unconfined(dir, nil)
	if err != nil {
		return nil
	}
	defer box.Close()
	relative := func(_ context.Context, e walk.Entry) (string, bool, error) { return e.Rel, true, nil }
	for name, err := range walk.Map(ctx, walk.Tree{Files: box, Root: box.Dir()}, relative) {
		if err != nil { // A folder that cannot be read has nothing to offer.
			continue
		}
		names = append(names, name)
		if len(names) == limit {
			break
		}
	}
	return names
}

// Mask hides the secrets that a log in a workspace would not hold.
func (t Terminal) Mask(dir, text string) string {
	if cfg, dir, err := t.home.Config(dir); err == nil {
		found := t.home.Environment(cfg, session.Settings{Dir: dir}).Secrets()
		return t.home.Redactor.With(cfg.Secrets...).WithVariables(found.Nearby(text), found.IsOrdinary).Text(text)
	}
	return t.home.Redactor.Text(text)
}

// Skills lists the skills that a workspace has, and those that cannot load.
func (t Terminal) Skills(dir string) ([]skill.Entry, error) {
	files, err := t.home.Archive.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("%w %w", session.ErrInvalid, err)
	}
	return t.home.FindSkills(files), nil
}

// Setup helps a person choose what sessions run with.
type Setup struct {
	home   *assemble.Home
	models *assemble.Models
}

// Choices resolves a turn's settings, and refuses those with which no turn could begin. It stores nothing.
func (s Setup) Choices(sofar session.Settings, flags settings.Layer) (Choices, error) {
	return s.models.Choices(sofar, flags)
}

// Projects lists the project config files that apply to a workspace.
func (s Setup) Projects(dir string) ([]config.Project, error) {
	cfg, _, err := s.home.Config(dir)
	if err != nil {
		return nil, err
	}
	return cfg.Projects, nil
}

// RefreshModels downloads the catalogue's source, and says how many models it has.
func (s Setup) RefreshModels(ctx context.Context) (int, error) {
	n, err := catalog.Refresh(ctx, s.home.Paths.Home, strings.TrimSpace(s.home.Env.Get("BELAY_MODELS_URL")))
	if err != nil {
		return 0, fmt.Errorf("the table of models was not refreshed, and stays as it was: %w", err)
	}
	return n, nil
}

// Offers lists the providers to choose from, or none if a workspace's config has chosen.
func (s Setup) Offers(dir string) ([]config.Offer, error) {
	cfg, _, err := s.home.Config(dir)
	if err != nil {
		return nil, err
	}
	return cfg.Offers(), nil
}

// OllamaURL is where a model of Ollama is expected, unless a base URL is given.
func (s Setup) OllamaURL() string { return config.OllamaURL(s.home.Env) }

// SaveModel makes a model the person's default, and gives the file that says so.
func (s Setup) SaveModel(name, baseURL string) (string, error) {
	return config.SaveModel(s.home.Paths, name, baseURL)
}

// ServedModels asks an OpenAI-compatible server what it has. It sends no key and follows no redirect.
func ServedModels(ctx context.Context, baseURL string) (ids []string, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(baseURL, "/")+"/models", nil)
	if err != nil {
		return nil, err
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := (&http.Client{Transport: outbound.Transport(), Timeout: 5 * time.Second, CheckRedirect: stay}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var list struct{ Data []struct{ ID string } }
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %s", response.Status)
	}
	if json.NewDecoder(io.LimitReader(response.Body, 16<<20)).Decode(&list) != nil || len(list.Data) == 0 {
		return nil, errors.New("it lists no models")
	}
	for _, m := range list.Data {
		ids = append(ids, m.ID)
	}
	slices.Sort(ids)
	return ids, nil
}
