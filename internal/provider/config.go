// Package provider holds what every model provider needs: settings, a streaming
// POST with time limits, server-sent events and the classification of errors.
// Its subpackages each speak one wire format. Nothing here retries.
package provider

import (
	"cmp"
	"net/netip"
	"time"
)

// Config says which model to call, where and how patiently.
type Config struct {
	Name    string // such as "openai/gpt-x"; compared with model.Message.Model
	ID      string // the model's ID on the wire
	BaseURL string
	Key     string            // empty for a server that needs none
	Headers map[string]string // sent with every request, overriding the provider's own

	// KeyHeaders names the headers that carry the key, if not the wire format's
	// usual one. In Authorization it goes as a bearer's token.
	KeyHeaders []string

	// FirstByte is how long the server may be quiet before its reply begins, and
	// Silence how long after that. A keep-alive restarts the clock. The defaults
	// are 10 and 5 minutes, or 30 and 10 for a loopback or private address, where
	// a CPU may be reading the prompt.
	FirstByte time.Duration
	Silence   time.Duration
}

func (c Config) limits(host string) (firstByte, silence time.Duration) {
	firstByte, silence = 10*time.Minute, 5*time.Minute
	if addr, _ := netip.ParseAddr(host); host == "localhost" || addr.IsLoopback() || addr.IsPrivate() {
		firstByte, silence = 30*time.Minute, 10*time.Minute
	}
	return cmp.Or(c.FirstByte, firstByte), cmp.Or(c.Silence, silence)
}
