package egress

import (
	"net/http"
	"net/url"
	"regexp"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress/login"
)

const askpassPath = "/askpass"

// askpassScript answers git's questions, since Git LFS sends nothing to a private repository until it has a password.
// It answers only where the proxy has a login: any other server would turn the stand-in down, and LFS would ask for ever.
const askpassScript = `#!/usr/bin/env bash
proxy=${http_proxy#http://}
address=${proxy#*@}
exec 3<>"/dev/tcp/${address%:*}/${address#*:}" || exit
pass=$(printf %s "${proxy%@*}" | base64)
printf 'GET ` + askpassPath + ` HTTP/1.0\r\nProxy-Authorization: Basic %s\r\nPrompt: %s\r\n\r\n' "$pass" "$1" >&3
read -r _ status _ <&3
[ "$status" = 200 ] && echo ` + login.StandIn + `
`

// serveAskpass says whether there is a login for the server in a prompt such as "Username for 'https://example.com': ".
func (p *Pass) serveAskpass(w http.ResponseWriter, req *http.Request) {
	site, err := url.Parse(regexp.MustCompile(`https?://[^'"\s]+`).FindString(req.Header.Get("Prompt")))
	if err != nil || p.logins() == nil {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	host, isHost := sandbox.CleanHost(site.Hostname())
	origin := login.OriginOf(site)
	if isHost && p.permit(host) == nil && p.logins().Has(origin) {
		return
	}
	if isHost && p.logins().Unclaimed(origin) {
		_ = p.tell(host+" did not get the login of the user's credential helper, which answers for any host",
			"If the login is for that host, the user can name it in their git config, as in credential.https://"+site.Host+".username")
	}
	w.WriteHeader(http.StatusNotFound)
}
