package client

import (
	"slices"

	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/web"
	"github.com/belay/belay/session"
)

// webTools gives web_fetch, unless the session's kit leaves it out or brings a tool of that name.
// Its requests leave from this machine, wherever the sandbox is.
func (c *Client) webTools(s session.Settings, o outfit) []tool.Tool {
	if !o.Offers(web.Name) || slices.ContainsFunc(o.tools, func(t tool.Tool) bool { return t.Name == web.Name }) {
		return nil
	}
	user := c.user(s)
	forTenant := !user.Logins            // The network that a server is on is its operator's, as its logins are.
	isAway := config.IsRemote(s.Sandbox) // Its commands cannot reach this machine's network, and may need no approval.
	fetch := web.Tool(egress.NewClient(user.Egress(s.Dir), forTenant || isAway))
	fetch.Builtin = true
	return []tool.Tool{fetch}
}
