package remote

import (
	"testing"

	"github.com/belay/belay/session"
)

// FuzzMessage requires that a message of a server's stream is an update or an error, and that an event has a body.
func FuzzMessage(f *testing.F) {
	for _, data := range []string{`{"type":"delta","text":"a"}`, `{"type":"turn.finished","seq":3}`, `{"status":503,"code":"draining"}`, `null`} {
		f.Add([]byte(data))
	}
	w := watcher{client: &client{}}
	f.Fuzz(func(t *testing.T, data []byte) {
		u, err := w.decode(data)
		if e, isEvent := u.(session.Event); (u == nil) == (err == nil) || isEvent && e.Body.Type() == "" {
			t.Fatalf("got %#v, %v", u, err)
		}
	})
}
