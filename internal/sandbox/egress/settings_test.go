package egress

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress/login"
)

func saveAtHome(t *testing.T, o *login.Options, name, text string) {
	file := filepath.Join(sandbox.Getenv(o.Env, "HOME"), name)
	must(t, os.MkdirAll(filepath.Dir(file), 0o700))
	must(t, os.WriteFile(file, []byte(text), 0o600))
}

func TestAHelpersLoginWaitsToBeAskedFor(t *testing.T) {
	s := newSite(t, true, func(o *login.Options) {
		o.Remotes = []login.Remote{
			{Origin: "https://forge.invalid:443"}, {Origin: "https://both.invalid:443"}, {Origin: "https://both.invalid:443", HasLogin: true},
		}
		o.Run = func(_ context.Context, p sandbox.Command) (int, error) {
			if strings.Contains(p.Script, "config --list") {
				fmt.Fprint(p.Output, "command line:\x00credential.helper\nany\x00")
			} else {
				fmt.Fprint(p.Output, "username=me\npassword="+password+"\n")
			}
			return 0, nil
		}
	})
	c := s.command(anywhere())
	c.want("GET", "https://forge.invalid/public/info/refs", "nobody")
	fetch := func(c command, host string) (*http.Response, string) {
		return c.do("POST", "https://"+host+"/private/git-upload-pack", "0000", "Content-Type", "application/x-git-upload-pack-request")
	}
	if response, body := fetch(c, "forge.invalid"); response.StatusCode != http.StatusOK || body != "0000" {
		t.Errorf("the remote's host gave %s, %q", response.Status, body)
	}
	c.want("GET", "https://forge.invalid/private/info/refs", "user")

	if response, _ := fetch(c, "both.invalid"); response.StatusCode != http.StatusUnauthorized {
		t.Errorf("git had no chance to use the login in its remote's URL: %s", response.Status)
	}
	c.want("GET", "https://both.invalid/private/git-upload-pack", "", "Authorization", "Bearer "+login.StandIn)
	c.want("GET", "https://both.invalid/private/info/refs", "user", "Authorization", "Bearer "+login.StandIn)

	c.TLSClientConfig.RootCAs.AddCert(s.servers.root)
	response, _ := fetch(c, "picked.invalid")
	if response.StatusCode != http.StatusUnauthorized || response.TLS.PeerCertificates[0].CheckSignatureFrom(s.servers.root) != nil {
		t.Errorf("a host that the command picked got the login or was not tunnelled: %s", response.Status)
	}
}

func TestAPushNeedsApprovalWhoeverSignsIt(t *testing.T) {
	s := newSite(t, true, func(o *login.Options) {
		o.Remotes = []login.Remote{{Origin: "https://remote.invalid:443", HasLogin: true}}
	})
	const own = "Bearer its own"
	for _, host := range []string{"mine.invalid", "remote.invalid"} {
		repo := "https://" + host + "/a.git/"
		c := s.command(anywhere())
		c.want("GET", repo+"info/refs?service=git-upload-pack", own, "Authorization", own)
		approved := s.command(sandbox.Access{WriteHosts: []string{host}, Logins: true})
		for path, method := range map[string]string{"info/refs?service=git-receive-pack": "GET", "git-receive-pack": "POST", "info/lfs/objects/batch": "POST"} {
			c.want(method, repo+path, "was refused", "Authorization", own)
			s.wantTold(`write_hosts: ["` + host)
			approved.want(method, repo+path, own, "Authorization", own)
		}
		if _, got := c.do("POST", repo+"info/lfs/objects/batch", `{"operation":"download"}`, "Authorization", own); got != own {
			t.Errorf("a download by Git LFS gave %q", got)
		}
	}
}

func TestNoDownloadIsAlteredInSilence(t *testing.T) {
	s := newSite(t, true)
	c := s.command(anywhere())
	c.want("GET", "https://mine.invalid/download", "password = "+login.StandIn)
	s.wantTold("mine.invalid/download held the user's password")

	// Once the shell has exited, there is no result in which to say so.
	close(c.exited)
	response, err := (&http.Client{Transport: c.Transport}).Get("https://mine.invalid/download")
	if err != nil {
		return
	}
	defer response.Body.Close()
	if text, err := io.ReadAll(response.Body); err == nil || strings.Contains(string(text), password) {
		t.Errorf("the transfer gave %q, %v", text, err)
	}
}

func TestAPackageMayHaveAnyName(t *testing.T) {
	c := newSite(t, true, func(o *login.Options) {
		saveAtHome(t, o, ".npmrc", "registry=https://mine.invalid/npm/\n//root.invalid/:_authToken=abc")
	}).command(anywhere())
	c.want("GET", "https://mine.invalid/npm/token", "user")
	c.want("GET", "https://root.invalid/auth", "Bearer abc")
	for _, target := range []string{"mine.invalid/token", "mine.invalid/npm/-/npm/v1/tokens", "root.invalid/token?scope=push", "root.invalid/v2/token"} {
		c.want("GET", "https://"+target, "nobody")
	}
}

func TestAProxyInAToolsSettingsIsUsedAndOverridden(t *testing.T) {
	for _, tool := range []struct{ file, text, variable string }{
		{".npmrc", "https-proxy=%s\r\n", "npm_config_https_proxy"},
		{".npmrc", "https-proxy=null\nproxy = \"%s\"", "npm_config_proxy"},
		{".config/pip/pip.conf", "[global]\nproxy: %s\n", "PIP_PROXY"},
	} {
		c := newSite(t, true, func(o *login.Options) {
			saveAtHome(t, o, tool.file, fmt.Sprintf(tool.text, sandbox.Getenv(o.Env, "ALL_PROXY")))
			o.Env = append(o.Env, "ALL_PROXY=")
		}).command(anywhere())
		c.want("GET", "https://mine.invalid/", "user")
		if env := c.pass.Env(nil); sandbox.Getenv(env, tool.variable) != sandbox.Getenv(env, "https_proxy") {
			t.Errorf("%s is not overridden in %q", tool.variable, env)
		}
	}
}
