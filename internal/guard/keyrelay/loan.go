package keyrelay

import (
	"context"
	"sync"
)

// Source gives a key that may change. refused is the one that the provider last turned down, or "".
type Source func(ctx context.Context, refused string) (string, error)

// Fixed is the source of a key that never changes.
func Fixed(key string) Source {
	return func(context.Context, string) (string, error) { return key, nil }
}

// loan is the key behind a placeholder.
type loan struct {
	source Source

	mu       sync.Mutex
	key      string
	previous string // A request with this one may still be under way.
	refused  string
}

// renew asks the source for the key of the next request.
func (l *loan) renew(ctx context.Context) error {
	l.mu.Lock()
	refused := l.refused
	l.refused = ""
	l.mu.Unlock()
	key, err := l.source(ctx, refused)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil && key != l.key {
		l.key, l.previous = key, l.key
	}
	return err
}

func (l *loan) keys() (current, previous string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.key, l.previous
}

// refuse has the source told, at the next request, that the key was turned down.
func (l *loan) refuse() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refused = l.key
}
