package llamacpp

import (
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"
)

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
