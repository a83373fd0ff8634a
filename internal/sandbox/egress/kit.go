package egress

import (
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress/login"
)

// Kit is what a command needs for the proxy to add the user's logins. It holds no secret.
type Kit struct {
	Files map[string]string // Files holds texts by name, for one folder that commands can read.

	standIns login.StandIns
}

const (
	bundleFile  = "bundle.pem"
	extraFile   = "extra.pem"
	askpassFile = "askpass"
	wgetFile    = "wgetrc"
)

// KitDir stands for the folder's path in the text of a [Kit]'s file.
const KitDir = "\x00"

// Kit returns nil if the user has no logins, so that every host is tunnelled. It returns
// the same kit until those change.
func (p *Proxy) Kit() (*Kit, error) {
	if p.logins == nil || !p.logins.Any() {
		return nil, nil
	}
	ca, err := p.authority()
	if err != nil {
		return nil, err
	}
	standIns := p.logins.StandIns()
	if last := p.kit.Load(); last != nil && reflect.DeepEqual(last.standIns, standIns) {
		return last, nil
	}
	extra := string(ca.pem()) + string(p.usersRoots())
	kit := &Kit{Files: map[string]string{extraFile: extra, bundleFile: extra + string(p.systemRoots())}, standIns: standIns}
	kit.Files[askpassFile] = askpassScript
	kit.Files[wgetFile] = standIns.Wget + "netrc = off\nca_certificate = " + KitDir + "/" + bundleFile + "\n" // The proxy reads .netrc for wget.
	maps.Copy(kit.Files, standIns.GH)
	p.kit.Store(kit)
	return kit, nil
}

// Env gives the variables to add to a command's own, once the files are in a folder.
func (k *Kit) Env(dir string, own []string) (env []string) {
	for _, name := range sandbox.BundleVariables() {
		env = append(env, name+"="+filepath.Join(dir, bundleFile))
	}
	for _, name := range sandbox.RareBundleVariables() {
		if sandbox.Getenv(own, name) != "" {
			env = append(env, name+"="+filepath.Join(dir, bundleFile))
		}
	}
	for _, name := range sandbox.ExtraAuthorityVariables() {
		env = append(env, name+"="+filepath.Join(dir, extraFile))
	}
	env = append(env, "GIT_ASKPASS="+filepath.Join(dir, askpassFile))
	env = append(env, "WGETRC="+filepath.Join(dir, wgetFile)) // Built with GnuTLS, wget reads none of the variables above.
	if k.standIns.GitHelper {
		// The helper runs outside the sandbox. Inside, it could only fail, or store the stand-in.
		env = append(env, configureGit(own, "credential.https://.helper="))
	}
	if len(k.standIns.GH) > 0 {
		env = append(env, "GH_CONFIG_DIR="+dir, "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=0")
	}
	for _, entry := range k.standIns.Env {
		// A token that the user has passed on is the command's to use.
		if name, _, _ := strings.Cut(entry, "="); sandbox.Getenv(own, name) == "" {
			env = append(env, entry)
		}
	}
	return env
}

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
	if isHost && p.logins().Withheld(origin) {
		_ = p.tell(host+" did not get the login of the user's credential helper, which answers for any host",
			"If the login is for that host, the user can name it in their git config, as in credential.https://"+site.Host+".username")
	}
	w.WriteHeader(http.StatusNotFound)
}
