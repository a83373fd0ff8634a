package client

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

	"github.com/belay/belay/internal/platform/outbound"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/walk"
	"github.com/belay/belay/session"
)

// Glance is what a session's own log cannot tell a watcher.
type Glance struct {
	Status    string                      // as in a [Summary], so it says whether the owner lives
	Approvals []session.ApprovalRequested // its subagents' too
}

// Glance replays no log, so it is cheap enough to poll.
func (c *Client) Glance(ctx context.Context, id string) (Glance, error) {
	s, err := c.Session(ctx, id)
	if err != nil {
		return Glance{}, err
	}
	g := Glance{Status: s.Status}
	pending, err := c.Approvals(ctx)
	for _, e := range pending {
		if root, err := c.root(ctx, e.Session); err != nil {
			return g, err
		} else if request, ok := e.Body.(session.ApprovalRequested); ok && (root == id || e.Session == id) {
			g.Approvals = append(g.Approvals, request)
		}
	}
	return g, err
}

// ParkWaiting parks those of this client's turns that wait for a person, so that
// [Client.Close] does not cancel their approvals, and gives their sessions.
func (c *Client) ParkWaiting(ctx context.Context) (ids []string) {
	for key, stop := range c.stops.Range {
		if g, _ := c.Glance(ctx, key.(string)); len(g.Approvals) > 0 { // a store that cannot be read cannot park a turn either
			stop.(context.CancelCauseFunc)(turn.ErrSuspended)
			ids = append(ids, key.(string))
		}
	}
	slices.Sort(ids)
	return ids
}

// Shell runs a person's own command, unconfined and with their whole environment, and gives its
// exit code. Nothing is recorded, and nothing that it starts outlives the call.
func (c *Client) Shell(ctx context.Context, dir, script string, output io.Writer) (int, error) {
	box, err := local.New(local.Options{Dir: dir, Env: c.env})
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
func (c *Client) Files(ctx context.Context, dir string, limit int) (names []string) {
	box, err := local.New(local.Options{Dir: dir})
	if err != nil {
		return nil
	}
	defer box.Close()
	relative := func(_ context.Context, e walk.Entry) (string, bool, error) { return e.Rel, true, nil }
	for name, err := range walk.Map(ctx, walk.Tree{Files: box, Root: box.Dir()}, relative) {
		if err != nil { // a folder that cannot be read has nothing to offer
			continue
		} else if names = append(names, name); len(names) == limit {
			break
		}
	}
	return names
}

// Mask hides the secrets that a log in a workspace would not hold.
func (c *Client) Mask(dir, text string) string {
	if cfg, dir, err := c.config(dir); err == nil {
		found := c.variables(cfg, session.Settings{Dir: dir})
		return c.redactor.With(cfg.Secrets...).WithVariables(found.Nearby(text), found.IsOrdinary).Text(text)
	}
	return c.redactor.Text(text)
}

// Offers lists the providers to choose from, or none if a workspace's config has chosen.
func (c *Client) Offers(dir string) ([]config.Offer, error) {
	cfg, _, err := c.config(dir)
	if err != nil {
		return nil, err
	}
	return cfg.Offers(), nil
}

// OllamaURL is where a model of Ollama is looked for, unless a base URL is given.
func (c *Client) OllamaURL() string { return config.OllamaURL(c.env) }

// SaveModel makes a model the person's default, and gives the file that says so.
func (c *Client) SaveModel(name, baseURL string) (string, error) {
	return config.SaveModel(c.paths, name, baseURL)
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
	} else if json.NewDecoder(io.LimitReader(response.Body, 16<<20)).Decode(&list) != nil || len(list.Data) == 0 {
		return nil, errors.New("it lists no models")
	}
	for _, m := range list.Data {
		ids = append(ids, m.ID)
	}
	slices.Sort(ids)
	return ids, nil
}
