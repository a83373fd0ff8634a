package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool/mcpauth"
)

// Login has a person sign in to a server. It first connects as a stranger, to hear what the server asks for.
func Login(ctx context.Context, def config.Server, opts Options, person mcpauth.Person) error {
	if err := refuseLogin(def); err != nil {
		return err
	}
	account := opts.Logins.Account(def, opts.Hold)
	opts.Servers, opts.Logins, opts.Lists = []config.Server{def}, "", os.DevNull
	stranger := New(opts)
	status := stranger.Check(ctx)[0]
	if err := errors.Join(stranger.Close(), context.Cause(ctx)); err != nil {
		return err
	}
	if denied := stranger.servers[0].denied; denied != nil {
		return account.Login(ctx, denied.challenge, person)
	} else if status.Revision == "" {
		return fmt.Errorf("it %s", status.Problems[len(status.Problems)-1])
	}
	return account.Login(ctx, nil, person)
}

func refuseLogin(def config.Server) error {
	switch {
	case def.URL == "":
		return errors.New(`it is a command, which takes its credentials from "env"`)
	case def.OAuth.Off:
		return errors.New("its config turns OAuth off")
	}
	for name, value := range def.Header {
		if http.CanonicalHeaderKey(name) == "Authorization" && value != "" {
			return errors.New(`its "headers" have an Authorization, which is sent in place of any sign-in; remove that first`)
		}
	}
	return nil
}

// noteRefusal remembers one that is about credentials. The caller holds the lock.
func (s *server) noteRefusal(refused *refusal, loginBefore time.Time) {
	s.denied = nil
	if refused != nil && refused.challenge != nil {
		s.denied, s.deniedLogin = refused, loginBefore
	}
}

func (s *server) lastLogin() time.Time {
	if s.account == nil {
		return time.Time{}
	}
	return s.account.LastLogin()
}

// noticeLogin ends the back-off of a server that a person has signed in to since it refused. The caller holds the lock.
func (s *server) noticeLogin() {
	if s.denied == nil || s.lastLogin().Equal(s.deniedLogin) {
		return
	}
	s.denied, s.problem = nil, ""
	if s.retryAt.IsZero() {
		return
	}
	s.retryAt = time.Now()
	if s.awaited == nil {
		s.awaited, s.waitUntil = make(chan struct{}), time.Now().Add(firstListWait)
	}
}
