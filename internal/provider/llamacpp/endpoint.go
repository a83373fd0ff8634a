package llamacpp

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

const (
	probeLimit  = 5 * time.Second // llama-server answers /props at once, even while it works
	settleLimit = time.Minute     // for the server to drop a request whose sender has left
	pollEvery   = 50 * time.Millisecond
)

var (
	errLoading = errors.New("the model is still loading")
	errHiccup  = errors.New("/props is not to be had just now")
)

// props is what a server says of itself. What it does not deny is taken to work,
// and one with no slots stands for a server of another make.
type props struct {
	slots    int
	window   int // of each slot
	noVision bool
	noTools  bool // the chat template would leave tools or calls out

	refusal string // the start of what a server of another make answered
}

func (p props) isLlama() bool { return p.slots > 0 }

func parseProps(body []byte) props {
	var wire struct {
		Slots    int `json:"total_slots"`
		Settings struct {
			Window int `json:"n_ctx"`
		} `json:"default_generation_settings"`
		Modalities map[string]any `json:"modalities"`
		Template   map[string]any `json:"chat_template_caps"`
	}
	const maxSlots = 1024 // llama.cpp allows 256
	if json.Unmarshal(body, &wire) != nil || wire.Slots < 1 || wire.Slots > maxSlots || wire.Settings.Window < 1 {
		return props{}
	}
	return props{
		slots: wire.Slots, window: wire.Settings.Window, noVision: wire.Modalities["vision"] == false,
		noTools: wire.Template["supports_tools"] == false || wire.Template["supports_tool_calls"] == false,
	}
}

// endpoint is an address at which a llama-server may listen.
type endpoint struct {
	cfg      provider.Config
	warnOnce sync.Once
}

// root is where the server's own routes are, beside /v1.
func (e *endpoint) root() *url.URL {
	u, err := url.Parse(e.cfg.BaseURL)
	if err != nil {
		return &url.URL{} // which a request refuses
	}
	u.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/chat/completions"), "/v1")
	return u
}

// folder names the server's own folder under dir, alike however its URL is spelt.
func (e *endpoint) folder(dir string) string {
	u := e.root()
	host := strings.ToLower(u.Hostname())
	if slices.Contains([]string{"127.0.0.1", "::1", "0.0.0.0"}, host) {
		host = "localhost"
	}
	sum := sha256.Sum256([]byte(host + ":" + u.Port() + u.Path))
	return filepath.Join(dir, hex.EncodeToString(sum[:8]))
}

func (e *endpoint) get(ctx context.Context, path string) (status int, body []byte, _ error) {
	cfg, header := e.cfg, http.Header{}
	cfg.BaseURL, cfg.Key = e.root().String(), strings.TrimSpace(cfg.Key)
	if cfg.Key != "" {
		header.Set("Authorization", "Bearer "+cfg.Key)
	}
	return provider.Get(ctx, cfg, path, header)
}

// probe asks for /props. An error means that the answer, if any, settles nothing.
func (e *endpoint) probe(ctx context.Context) (props, error) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	status, body, err := e.get(ctx, "/props")
	switch {
	case err == nil && parseProps(body).isLlama():
		return parseProps(body), nil
	case status == http.StatusServiceUnavailable && isLoading(body):
		return props{}, errLoading
	case err == nil, status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status == http.StatusNotImplemented:
		const enough = 200
		return props{refusal: string(body[:min(len(body), enough)])}, nil
	case status == http.StatusTooManyRequests || status > http.StatusNotImplemented:
		return props{}, fmt.Errorf("%w: %w", errHiccup, err)
	}
	return props{}, err
}

func isLoading(body []byte) bool {
	var wire struct {
		Error struct{ Type, Message string }
	}
	return json.Unmarshal(body, &wire) == nil && wire.Error.Type == "unavailable_error" &&
		strings.Contains(strings.ToLower(wire.Error.Message), "loading")
}

// awaitIdle waits until the server has stopped working in a slot. If it will not
// say, no harm is done: it queues a request for a slot that is at work.
func (e *endpoint) awaitIdle(ctx context.Context, number int, show func(model.Progress)) {
	ctx, cancel := context.WithTimeout(ctx, settleLimit)
	defer cancel()
	type state struct {
		ID      int  `json:"id"`
		Working bool `json:"is_processing"`
	}
	for show(waiting); ; {
		var slots []state
		_, body, err := e.get(ctx, "/slots")
		if err != nil || json.Unmarshal(body, &slots) != nil || !slices.Contains(slots, state{number, true}) || pause(ctx) != nil {
			return
		}
	}
}

// pause waits between two looks at something that gives no notice.
func pause(ctx context.Context) error {
	select {
	case <-time.After(pollEvery):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
