package client

import (
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/session"
)

// user says whose proxy and logins a session's commands go through. The logins
// on a server are its operator's, and so are for nobody who sends it a request.
func (c *Client) user(s session.Settings) local.User {
	isServer := c.opts.Host != nil || c.opts.Database != nil
	return local.User{Env: c.env, Logins: !isServer && s.Served == ""}
}
