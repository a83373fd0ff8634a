// Package llamacpp speaks to llama-server, whether it runs already or is started
// here. To Chat Completions it adds what the server knows of itself, and a slot
// for each session, which holds that session's cached prompt. It leaves the wire format to package openai.
package llamacpp

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/belay/belay/internal/provider"
	"github.com/belay/belay/internal/provider/openai"
	"github.com/belay/belay/model"
)

// Options configures a [Model].
type Options struct {
	provider.Config // A server that is started here needs no base URL or key.

	// Slots is the folder in which processes agree on who has which slot.
	Slots string

	// Adapt may wrap the model, given whether its chat template takes tools.
	Adapt func(m model.Model, nativeTools bool) model.Model

	// Lent says that the key or the headers are a request's, and must not be kept past its run.
	Lent bool

	Warn func(message string)
}

// server is what the sessions that use one llama-server share.
type server interface {
	// use keeps the server running until done is called.
	use() (done func())

	// ready waits until the server takes requests.
	ready(ctx context.Context, show func(model.Progress)) (site, error)

	// failed is told of a request's failure, and returns an error that may say more.
	failed(at site, err error) error
}

// site is a server as it was last seen.
type site struct {
	*endpoint
	props
}

// Model is a server as one session uses it. It is for one goroutine at a time.
type Model struct {
	opts   Options
	server server
	done   func() // done is nil while the server is not in use.

	site site // site is what chat and pin were made for.
	chat model.Model
	pin  *pin // pin is nil if the server is of another make.

	standIns map[*model.Message]*model.Message // See [Model.withoutImages].
}

// Connect readies the server, and returns a slot's context size, or 0.
func (m *Model) Connect(ctx context.Context, show func(model.Progress)) (window int, _ error) {
	if m.done == nil {
		m.done = m.server.use()
	}
	at, err := m.server.ready(ctx, show)
	if err == nil && at != m.site {
		m.moveTo(at)
	}
	return at.window, err
}

// Refusal gives what a server of another make answered when it was asked for llama-server's properties, or "".
func (m *Model) Refusal() string { return m.site.refusal }

func (m *Model) moveTo(at site) {
	if m.pin != nil {
		m.pin.release()
	}
	cfg := m.opts.Config
	cfg.BaseURL, cfg.Key = at.cfg.BaseURL, at.cfg.Key
	m.site = at
	if at.isLlama() {
		m.pin = &pin{board: board{dir: at.folder(m.opts.Slots), slots: at.slots}, awaitIdle: at.awaitIdle}
		m.chat = openai.NewExtended(withoutReuse(cfg), m.fields)
	} else {
		m.pin, m.chat = nil, openai.New(cfg)
	}
	m.chat = m.opts.Adapt(m.chat, !at.noTools)
}

// withoutReuse gives each request its own connection, because llama-server closes a connection
// after a stream without saying so, and a request that follows at once is lost.
// Over TLS a proxy is likely to be between, and a new connection is dear.
func withoutReuse(cfg provider.Config) provider.Config {
	if strings.HasPrefix(cfg.BaseURL, "http:") {
		headers := map[string]string{"Connection": "close"}
		maps.Copy(headers, cfg.Headers)
		cfg.Headers = headers
	}
	return cfg
}

// fields are llama-server's own additions to a request.
func (m *Model) fields(req *model.Request) string {
	fields := fmt.Sprintf(`,"id_slot":%d,"cache_prompt":true,"return_progress":true`, m.pin.number)
	if req.Thinking == model.ThinkingOff {
		fields += `,"chat_template_kwargs":{"enable_thinking":false}`
	}
	return fields
}

// Release gives up the session's slot, and its use of a server that was started for it.
func (m *Model) Release() {
	if m.pin != nil {
		m.pin.release()
	}
	if m.done != nil {
		m.done()
		m.done = nil
	}
}

// Stream implements [model.Model].
func (m *Model) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return provider.Chunks(ctx, func(ctx context.Context, emit func(model.Chunk)) error { return m.stream(ctx, req, emit) })
}

func (m *Model) stream(ctx context.Context, req *model.Request, emit func(model.Chunk)) error {
	show := func(p model.Progress) { emit(p) }
	if _, err := m.Connect(ctx, show); err != nil {
		return err
	}
	if m.site.noVision {
		req = m.withoutImages(req)
	}
	if m.pin == nil {
		_, err := m.relay(ctx, req, emit)
		return err
	}
	if err := m.pin.begin(ctx, req.Session, show); err != nil {
		return err
	}
	done, err := m.relay(ctx, req, emit)
	if done != nil && lostCache(req, done.Usage) && m.pin.overtaken() {
		m.site.warnOnce.Do(func() { m.opts.Warn(cacheWarning) })
	}
	m.pin.end(req.Session, done != nil)
	return err
}

// relay passes a reply on, and returns its Done chunk if the reply was whole.
func (m *Model) relay(ctx context.Context, req *model.Request, emit func(model.Chunk)) (done *model.Done, _ error) {
	for chunk, err := range m.chat.Stream(ctx, req) {
		if _, classified := errors.AsType[*model.Error](err); classified {
			return nil, m.server.failed(m.site, err)
		} else if err != nil {
			return nil, err
		}
		if d, ok := chunk.(model.Done); ok {
			done = new(d)
		}
		emit(chunk)
	}
	return done, nil
}

const cacheWarning = "llama-server dropped this session's cached prompt while it served another, so all of it was read again; " +
	"start it with --parallel N, or with --no-cache-idle-slots"

// lostCache reports whether nothing was cached of a conversation that is under way.
// /props does not tell whether slots share their memory, so this is the only sign.
func lostCache(req *model.Request, u model.Usage) bool {
	return len(req.Messages) > 1 && u.Input > 0 && u.CacheRead == 0
}

// Pool holds the servers that sessions share. The zero value is ready, and it is
// safe for concurrent use. Nothing is sent or started until a model is used.
type Pool struct {
	mu       sync.Mutex
	existing map[string]*existing
	spawned  map[string]*spawned
}

// Existing returns a model on the llama-server at the base URL.
func (p *Pool) Existing(opts Options) *Model { return p.at(opts, true) }

// Unknown is like [Pool.Existing], but speaks plain Chat Completions if the server
// turns out to be of another make.
func (p *Pool) Unknown(opts Options) *Model { return p.at(opts, false) }

func (p *Pool) at(opts Options, required bool) *Model {
	server := &existing{endpoint: endpoint{cfg: opts.Config}, required: required, lock: semaphore.NewWeighted(1)}
	if opts.Lent {
		return &Model{opts: opts, server: server}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	key := fmt.Sprintf("%q %q %q %t", opts.BaseURL, opts.Key, opts.Headers, required)
	const most = 256 // Keys that rotate would fill the map. A server that is forgotten costs one more probe.
	if p.existing == nil || len(p.existing) >= most {
		p.existing = map[string]*existing{}
	}
	if p.existing[key] == nil {
		p.existing[key] = server
	}
	return &Model{opts: opts, server: p.existing[key]}
}

// Spawn returns a model on a llama-server of the pool's own. It refuses a launch
// that could never work.
func (p *Pool) Spawn(opts Options, launch Launch) (*Model, error) {
	cmd, err := launch.command(opts.ID)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spawned == nil {
		p.spawned = map[string]*spawned{}
	}
	if p.spawned[cmd.identity] == nil {
		p.spawned[cmd.identity] = &spawned{command: cmd, slots: opts.Slots}
	}
	server := p.spawned[cmd.identity]
	server.openWith(launch.Sandbox)
	return &Model{opts: opts, server: server}, nil
}

// Close stops the servers that were started. No model may be in use.
func (p *Pool) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.spawned {
		s.close()
	}
}
