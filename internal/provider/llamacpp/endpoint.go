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

	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/model"
)

const (
	probeLimit = 5 * time.Second // llama-server answers /props at once, even while it works.
	idleLimit  = time.Minute     // The server has this long to drop a request whose sender has left.
	pollEvery  = 50 * time.Millisecond
)

var (
	errLoading   = errors.New("the model is still loading")
	errTemporary = errors.New("/props is not to be had just now")
)

// props is what a server says of itself. A feature that the server does not deny
// is taken to work. Props with no slots stand for a server of another make.
type props struct {
	slots    int
	window   int // window is the context of each slot.
	noVision bool
	noTools  bool   // noTools means that the chat template would leave tools or calls out.
	refusal  string // refusal is the start of what a server of another make answered.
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
	const maxSlots = 1024 // llama.cpp allows 256.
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

// folder names the server's own folder under dir, which is the same however its URL is spelt.
func (e *endpoint) folder(dir string) string {
	u, _ := url.Parse(e.cfg.AtRoot().BaseURL) // The server has answered at this URL, or belay made the URL.
	host := strings.ToLower(u.Hostname())
	if slices.Contains([]string{"127.0.0.1", "::1", "0.0.0.0"}, host) {
		host = "localhost"
	}
	sum := sha256.Sum256([]byte(host + ":" + u.Port() + u.Path))
	return filepath.Join(dir, hex.EncodeToString(sum[:8]))
}

// probe asks for /props. An error means that the answer, if any, does not tell the server's make.
func (e *endpoint) probe(ctx context.Context) (props, error) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	status, body, err := provider.Get(ctx, e.cfg.AtRoot(), "/props")
	switch {
	case err == nil && parseProps(body).isLlama():
		return parseProps(body), nil
	case status == http.StatusServiceUnavailable && isLoading(body):
		return props{}, errLoading
	case err == nil, status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status == http.StatusNotImplemented:
		const enough = 200
		return props{refusal: string(body[:min(len(body), enough)])}, nil
	case status == http.StatusTooManyRequests || status > http.StatusNotImplemented:
		return props{}, fmt.Errorf("%w: %w", errTemporary, err)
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

// awaitIdle waits until the server has stopped working in a slot. If the server will
// not say, no harm is done, because it queues a request for a slot that is at work.
func (e *endpoint) awaitIdle(ctx context.Context, number int, show func(model.Progress)) {
	ctx, cancel := context.WithTimeout(ctx, idleLimit)
	defer cancel()
	type state struct {
		ID      int  `json:"id"`
		Working bool `json:"is_processing"`
	}
	show(waiting)
	for {
		var slots []state
		_, body, err := provider.Get(ctx, e.cfg.AtRoot(), "/slots")
		working := err == nil && json.Unmarshal(body, &slots) == nil && slices.Contains(slots, state{number, true})
		if !working || !retry.Pause(ctx, pollEvery) {
			return
		}
	}
}
