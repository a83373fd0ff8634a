package mcpauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
)

// loginTimeout is how long a person has to sign in.
const loginTimeout = 10 * time.Minute

// Person is whoever signs in.
type Person interface {
	// Visit asks them to open an address. Their browser then either comes back to this
	// machine by itself, or ends at an address that they hand over through pasted.
	// That reports whether the text was the answer to this sign-in.
	Visit(address string, pasted func(text string) bool)
}

// callback takes the authorization server's answer, from a browser or from the person.
type callback struct {
	url       string
	person    Person
	listeners []net.Listener
	server    http.Server
	asked     bool
}

// listen opens the redirect's port on loopback. With no redirect in the config, any free port does.
// A redirect to elsewhere is not listened for, and so has to be pasted.
func listen(redirect string, person Person) (*callback, error) {
	c := &callback{url: redirect, person: person}
	u, err := url.Parse(cmp.Or(redirect, "http://127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("its redirectUri: %w", err)
	} else if u.Scheme != "http" || !isLoopback(u.Hostname()) {
		return c, nil
	}
	host, port := u.Hostname(), cmp.Or(u.Port(), "80")
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
		if other, err := net.Listen("tcp", net.JoinHostPort("::1", port)); err == nil { // not every machine has IPv6
			c.listeners = append(c.listeners, other)
		}
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		c.close()
		return nil, fmt.Errorf("the browser could not come back to belay: %w", err)
	}
	c.listeners = append(c.listeners, listener)
	c.url = cmp.Or(redirect, "http://"+listener.Addr().String()+"/callback")
	return c, nil
}

// close lets the browser have the rest of its page.
func (c *callback) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.server.Shutdown(ctx) // what is left ends with the process
	for _, listener := range c.listeners {
		_ = listener.Close()
	}
}

// fetch is an [auth.AuthorizationCodeFetcher]. It passes over answers that lack this
// sign-in's state, since any web page can send a browser to a port on loopback.
func (c *callback) fetch(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
	c.asked = true
	address, err := url.Parse(args.URL)
	if err != nil {
		return nil, err
	} else if err := checkEncrypted(args.URL); err != nil {
		return nil, err
	}
	state, answers := address.Query().Get("state"), make(chan url.Values, 1)
	take := func(answer url.Values) bool {
		if answer.Get("state") != state {
			return false
		}
		select {
		case answers <- answer:
		default: // the first counts
		}
		return true
	}
	c.serve(take)
	c.person.Visit(args.URL, func(text string) bool {
		u, err := url.Parse(strings.Trim(text, " \t\r\n\"'<>"))
		return err == nil && take(u.Query())
	})
	select {
	case answer := <-answers:
		return result(answer)
	case <-time.After(loginTimeout):
		return nil, fmt.Errorf("nobody signed in within %s", loginTimeout)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *callback) serve(take func(url.Values) bool) {
	c.server.ReadHeaderTimeout = requestTimeout
	c.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !take(r.URL.Query()) {
			http.Error(w, "This is not the sign-in that belay is waiting for.", http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintln(w, "belay has the answer. Close this page, and go back to the terminal.")
	})
	for _, listener := range c.listeners {
		go func() { _ = c.server.Serve(listener) }() // it ends with close
	}
}

func result(answer url.Values) (*auth.AuthorizationResult, error) {
	if refusal := answer.Get("error"); refusal != "" {
		return nil, fmt.Errorf("the sign-in was refused: %.300q", strings.TrimSpace(refusal+" "+answer.Get("error_description")))
	} else if answer.Get("code") == "" {
		return nil, errors.New("the answer has no code")
	}
	return &auth.AuthorizationResult{Code: answer.Get("code"), State: answer.Get("state"), Iss: answer.Get("iss")}, nil
}
