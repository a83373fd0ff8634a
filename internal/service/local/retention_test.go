package local_test

import (
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/session"
)

func TestAServerAppliesRetentionOnlyAfterATurn(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t, local.Options{Model: family(nil)})
		wantEqual(t, os.WriteFile(f.opts.Home+"/config.toml", []byte(`retention = "1s"`), 0o600), nil)
		wantEqual(t, f.submitServed("s", "top", session.Settings{}), nil)
		time.Sleep(2 * time.Second)

		f.serveFor(time.Second)
		_, err := f.Session(t.Context(), "s")
		wantEqual(t, err, nil)

		wantEqual(t, f.submitServed("later", "top", session.Settings{}), nil)
		time.Sleep(time.Second)
		_, err = f.Session(t.Context(), "s")
		wantEqual(t, errors.Is(err, session.ErrNotFound), true)
	})
}
