// Package provider owns what all model providers share: settings, a streaming POST with time limits,
// server-sent events, the caching of request bodies, the numbering of a reply's parts and the
// classification of errors. Its subpackages each speak one wire format. Nothing here retries or
// touches a session's log.
package provider

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// Config says which model to call, where and how patiently.
type Config struct {
	Name    string // Name is of the form "openai/gpt-x", and is compared with model.Message.Model.
	ID      string // ID is the model's ID on the wire.
	BaseURL string
	Key     string            // Key is empty for a server that needs no key.
	Headers map[string]string // Headers go with every request, and override the wire format's own.

	// KeyHeaders names the headers that carry the key. Nil means the wire format's usual header,
	// which is Authorization unless the format sets another. There the key goes as a bearer's token.
	KeyHeaders []string

	// FirstByte is how long the server may be quiet before its reply begins, and
	// Silence how long after that. A keep-alive restarts the clock. The defaults
	// are 10 and 5 minutes, or 30 and 10 for a loopback or private address, where
	// a CPU may be reading the prompt.
	FirstByte time.Duration
	Silence   time.Duration
}

// AtRoot returns the config for a local server's own routes, which are beside /v1.
func (c Config) AtRoot() Config {
	if u, err := url.Parse(c.BaseURL); err == nil {
		u.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/chat/completions"), "/v1")
		c.BaseURL = u.String()
	}
	return c
}

func (c Config) key() string { return strings.TrimSpace(c.Key) }

func (c Config) limits(host string) (firstByte, silence time.Duration) {
	firstByte, silence = 10*time.Minute, 5*time.Minute
	if addr, _ := netip.ParseAddr(host); host == "localhost" || addr.IsLoopback() || addr.IsPrivate() {
		firstByte, silence = 30*time.Minute, 10*time.Minute
	}
	return cmp.Or(c.FirstByte, firstByte), cmp.Or(c.Silence, silence)
}
