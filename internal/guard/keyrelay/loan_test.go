package keyrelay_test

import (
	"context"
	"strings"
	"testing"

	"github.com/belay/belay/internal/guard/keyrelay"
)

func TestARefusedKeyIsReplacedForTheNextRequest(t *testing.T) {
	url, last := provider(t)
	r := &keyrelay.Relay{}
	placeholder := must(r.Lend(url, func(_ context.Context, refused string) (string, error) {
		if refused == key {
			return "the-next-dummy-key", nil
		}
		return key, nil
	}))
	relayed := r.Redirect(url, serve(t, r))
	for _, c := range []struct{ path, want string }{{"/refuse", key}, {"/chat", "the-next-dummy-key"}} {
		answer := post(relayed+c.path, "Authorization", "Bearer "+placeholder)
		if got := last(); got != c.path+" Bearer "+c.want || strings.Contains(answer, c.want) {
			t.Errorf("the provider got %q, and the agent %q; want only the provider to have %s", got, answer, c.want)
		}
	}
}
