package login_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress/login"
)

// user has a home, in which the folder "work" is the workspace.
type user struct {
	t    *testing.T
	home string
	env  []string

	remotes []login.Remote
}

func newUser(t *testing.T, env ...string) *user {
	home := t.TempDir()
	return &user{t: t, home: home, env: append([]string{"HOME=" + home, "PATH=" + home + "/work/bin:" + home + "/bin:/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1"}, env...)}
}

func (u *user) save(name, text string) {
	path := filepath.Join(u.home, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) store() *login.Store {
	return login.New(u.t.Context(), login.Options{
		Env:       u.env,
		Remotes:   u.remotes,
		Untrusted: func(path string) bool { return sandbox.Holds(u.home+"/work", path) },
		Run: func(ctx context.Context, p sandbox.Command) (int, error) {
			cmd := exec.CommandContext(ctx, "/bin/sh", "-c", p.Script)
			cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout = "/", p.Env, p.Input, p.Output
			return 0, cmd.Run()
		},
	})
}

// want checks the header for each URL. It takes Basic ones as "USER:PASSWORD".
func (u *user) want(headers map[string]string) {
	u.t.Helper()
	s := u.store()
	for target, want := range headers {
		parsed, err := url.Parse(target)
		if err != nil {
			u.t.Fatal(err)
		}
		found, _ := s.For(parsed)
		got := found.Header
		if encoded, ok := strings.CutPrefix(got, "Basic "); ok {
			decoded, _ := base64.StdEncoding.DecodeString(encoded)
			got = string(decoded)
		}
		if got != want {
			u.t.Errorf("%s gets %q, want %q", target, got, want)
		}
	}
	if standIns := fmt.Sprint(s.StandIns()); strings.Contains(standIns, "secret") {
		u.t.Errorf("the stand-ins hold a secret: %s", standIns)
	}
}

func needGit(t *testing.T) {
	if _, err := os.Stat("/usr/bin/git"); err != nil {
		t.Skip(err)
	}
}

func TestNPM(t *testing.T) {
	u := newUser(t, "NPM_TOKEN=secret-b", "npm_config_//env.test/:_authToken=secret-e")
	u.save(".npmrc", "\ufeff//a.test/:_authToken=secret-a ; mine\r\n"+
		`//a.test/team/:_authToken = "${NPM_TOKEN}"`+"\r\n"+
		"; //off.test/:_authToken=secret\r\n//unset.test/:_authToken=${UNSET}\r\n"+
		"//b.test:8443/:username=me\r\n//b.test:8443/:_password=c2VjcmV0\r\n"+
		"@c:registry=http://c.test/\r\n//c.test/:_auth=bWU6c2VjcmV0LWM=\r\n")
	u.want(map[string]string{
		"https://a.test/x": "Bearer secret-a", "https://a.test/team/x": "Bearer secret-b", "https://a.test/teams": "Bearer secret-a",
		"https://a.test/team/../x": "", "https://a.test/team/%2e%2e/x": "", "https://a.test/team/..;/x": "",
		"http://a.test/x": "", "https://a.test:8443/x": "", "https://off.test/": "", "https://unset.test/": "",
		"https://b.test:8443/x": "me:secret", "https://b.test/x": "", "http://c.test/x": "me:secret-c", "https://env.test/x": "Bearer secret-e",
	})
}

func TestNetrcAndIndexes(t *testing.T) {
	u := newUser(t, "PIP_INDEX_URL=https://me:secret%40a@pip.test/one/simple", "GOPROXY=https://a.test:8443,direct")
	u.save(".netrc", "# machine off.test login me password secret\r\nmachine A.test\r\n  login me\r\n  password \"secret \\\"a\\\"\"\r\n"+
		"macdef init\r\nmachine macro.test login me password secret\r\n\r\nmachine b.test login me password #secret\ndefault login me password secret")
	u.save(".config/pip/pip.conf", "[global]\nproxy = http://me:secret@proxy.test\nextra-index-url =\n  https://you:secret@pip.test/two/simple/\n")
	u.save(".config/uv/uv.toml", "[[index]]\nurl = \"https://secret@uv.test/simple\"\n")
	u.want(map[string]string{
		"https://a.test/": `me:secret "a"`, "https://a.test:8443/": `me:secret "a"`, "https://a.test:444/": "", "http://a.test/": "",
		"https://b.test/": "me:#secret", "https://off.test/": "", "https://macro.test/": "", "https://any.test/": "", "http://proxy.test/": "",
		"https://pip.test/one/files/a.whl": "me:secret@a", "https://pip.test/two/simple/a/": "you:secret", "https://pip.test/a.whl": "me:secret@a",
		"https://uv.test/simple/a": "secret:",
	})
}

func TestYarnPnpmAndTwine(t *testing.T) {
	u := newUser(t, "TOKEN=secret-b")
	u.save(".yarnrc.yml", "npmAuthToken: secret-a\nnpmScopes:\n  b: {npmRegistryServer: 'https://b.test/npm', npmAuthToken: '${TOKEN:-}'}\n"+
		"npmRegistries:\n  //c.test: {npmAuthIdent: 'me:secret'}\n")
	u.save(".config/pnpm/auth.ini", "//d.test/:_authToken=secret-d")
	u.save(".pypirc", "[pypi]\npassword = secret-e\n[own]\nrepository: https://f.test/up/\nusername: me\npassword: secret=f\n")
	u.want(map[string]string{
		"https://registry.yarnpkg.com/a": "Bearer secret-a", "https://b.test/npm/a": "Bearer secret-b", "https://b.test/a": "", "https://c.test/a": "me:secret",
		"https://d.test/a": "Bearer secret-d", "https://upload.pypi.org/legacy/": "__token__:secret-e", "https://pypi.org/": "", "https://f.test/up/": "me:secret=f",
	})
}

func TestLoginsInGitsConfig(t *testing.T) {
	needGit(t)
	u := newUser(t)
	u.save(".gitconfig", "[url \"https://me:secret@a.test/acme/\"]\ninsteadOf = https://a.test/acme/\n"+
		"[http \"https://b.test\"]\nextraHeader = AUTHORIZATION: Bearer secret-b\n[http]\nextraHeader = Authorization: Bearer secret\n")
	u.want(map[string]string{
		"https://a.test/acme/x/info/refs": "me:secret", "https://a.test/other/x/info/refs": "",
		"https://b.test/x/info/refs": "Bearer secret-b", "https://c.test/x/info/refs": "",
	})
}

func TestCargo(t *testing.T) {
	u := newUser(t)
	u.save(".cargo/config.toml", "[registries.my-own]\nindex = 'sparse+https://a.test/cargo/index/'\n")
	u.save(".cargo/credentials.toml", "[registry]\ntoken = 'secret-a'\n[registries.my-own]\ntoken = 'Bearer secret-b'\n")
	u.want(map[string]string{
		"https://crates.io/api/v1/me": "secret-a", "https://index.crates.io/a": "", "https://a.test/cargo/api/v1": "Bearer secret-b", "https://a.test/npm": "",
	})
}

func TestGitHub(t *testing.T) {
	u := newUser(t, "GITHUB_TOKEN=secret-a")
	u.save(".config/gh/hosts.yml", "github.com:\n    oauth_token: secret-old\ncorp.test:\n    user: me\n    users:\n        me:\n")
	u.save("bin/gh", "#!/bin/sh\necho secret-for-$4\n")
	u.save("work/bin/gh", "#!/bin/sh\necho planted\n")
	u.want(map[string]string{
		"https://api.github.com/user": "token secret-a", "https://uploads.github.com/x": "token secret-a",
		"https://github.com/a/b.git/info/refs": "x-access-token:secret-a", "https://github.com/settings": "", "https://me.github.com/": "",
		"https://corp.test/api/graphql": "token secret-for-corp.test", "https://api.corp.test/": "",
	})
	newUser(t, "GH_ENTERPRISE_TOKEN=secret", "GH_HOST=corp.test").want(map[string]string{
		"https://corp.test/api/v3/user": "token secret", "https://api.github.com/user": "", "https://other.test/api/v3/user": "",
	})
}

func TestGitHelpers(t *testing.T) {
	needGit(t)
	u := newUser(t)
	u.save(".gitconfig", "[credential]\nhelper = store\n")
	u.save(".git-credentials", "https://me:secret@a.test\nhttp://me:secret@plain.test\n")
	u.want(map[string]string{
		"https://a.test/b.git/info/refs": "me:secret", "https://a.test/b.git/info/lfs/objects/batch": "me:secret", "https://a.test/admin": "",
		"https://a.test:8443/b.git/info/refs": "", "https://b.test/b.git/info/refs": "", "http://plain.test/b.git/info/refs": "",
	})
}

func TestNothingInTheWorkspaceIsReadOrRun(t *testing.T) {
	needGit(t)
	const helper = "[credential]\nhelper = \"!f() { echo username=planted; echo password=planted; }; f\"\n"
	for _, config := range []string{
		"[include]\npath = work/config\n", "[credential]\nhelper = !~/work/helper\n", "[credential]\nhelper = !sh $HOME/work/helper\n",
		helper + "[include]\npath = ~/work/yet-to-be-made\n",
	} {
		u := newUser(t)
		u.env = append(u.env, "GIT_DIR="+u.home+"/work", "NETRC="+u.home+"/work/netrc")
		u.save(".gitconfig", config)
		u.save("work/config", helper)
		u.save("work/helper", "#!/bin/sh\necho username=planted; echo password=planted\n")
		u.save("work/netrc", "machine a.test login planted password planted")
		u.want(map[string]string{"https://a.test/b.git/info/refs": ""})
	}
	u := newUser(t)
	u.save(".gitconfig", "[core]\nsshCommand = ~/work/ssh\n")
	if script := u.store().SSH("host").Script; script != "ssh host" {
		t.Errorf("ssh is %q", script)
	}
}

func TestAHelperThatAnswersForAnyHost(t *testing.T) {
	needGit(t)
	const config = "[credential]\nhelper = store\nhelper = \"!f() { echo username=me; echo password=%s; }; f\"\n" +
		"[credential \"https://named.test\"]\nusername = me\n"
	u := newUser(t, "WORK_TOKEN=secret")
	u.save(".gitconfig", fmt.Sprintf(config, "$WORK_TOKEN"))
	u.save(".git-credentials", "https://me:secret-own@stored.test\n")
	u.save("work/.git/HEAD", "ref: refs/heads/main\n")
	u.save("work/.git/objects/keep", "")
	u.save("work/.git/refs/keep", "")
	u.save("work/.git/config", "[remote \"a\"]\nurl = https://remote.test/a\npushurl = git@ssh.test:a\n[remote \"b\"]\nurl = https://x:y@own.test/b\n")
	u.remotes = login.ReadRepository(u.home+"/work", u.home).Remotes()
	u.want(map[string]string{
		"https://named.test/a/info/refs": "me:secret", "https://remote.test/a/info/refs": "me:secret", "https://ssh.test/a/info/refs": "me:secret",
		"https://stored.test/a/info/refs": "me:secret-own", "https://picked.test/a/info/refs": "", "https://remote.test:444/a/info/refs": "",
		"https://own.test/b/info/refs": "",
	})
	if s := u.store(); !s.InRemote("https://own.test:443") || s.InRemote("https://remote.test:443") {
		t.Errorf("the remotes are %v", u.remotes)
	}
	u.save(".gitconfig", fmt.Sprintf(config, "new-each-time-$$"))
	if s := u.store(); s.Has("https://picked.test:443") || !s.Withheld("https://picked.test:443") || !s.Has("https://named.test:443") {
		t.Error("a helper that makes new tokens is not kept to the named hosts")
	}
}

func TestWhichHalfOfALoginIsSecret(t *testing.T) {
	const token = "realUserTok3n0123456789"
	for _, c := range []struct{ user, password, secret, plain string }{
		{token, "x-oauth-basic", token, "x-oauth-basic"},
		{"lettersonlytoken", "X", "lettersonlytoken", "X"},
		{token, "anything", token, "anything"},
		{"administrator", token, token, "administrator"},
		{"someone.1984@example.com", token, token, "someone.1984@example.com"},
	} {
		u := newUser(t)
		u.save(".netrc", "machine a.test login "+c.user+" password "+c.password)
		found, _ := u.store().For(&url.URL{Scheme: "https", Host: "a.test"})
		if !slices.Contains(found.Secrets, c.secret) || slices.Contains(found.Secrets, c.plain) {
			t.Errorf("%+v has the secrets %q", c, found.Secrets)
		}
	}
}

func TestPunctuationInAnIndexsPassword(t *testing.T) {
	u := newUser(t, "GOPROXY=https://a.test,https://me:secret,a@b.test|https://c.test,direct")
	u.save(".config/pip/pip.conf", "[global]\nindex-url = https://me@corp.test:p,s|e'c^r{e%t@pip.test/simple\n")
	u.want(map[string]string{
		"https://a.test/": "", "https://b.test/": "me:secret,a", "https://c.test/": "", "https://pip.test/a": "me@corp.test:p,s|e'c^r{e%t",
	})
}

func TestWgetKeepsItsSettingsWithoutLogins(t *testing.T) {
	u := newUser(t)
	u.save(".wgetrc", "\ufefftries = 2\r\n# password = secret\r\nHTTP-Password=secret\r\nhttppasswd=secret\r\nuser=secret\r\nheader = X-Key: secret\r\n"+
		"https_proxy = http://p.test\r\nca_certificate = ~/ca.pem\r\nheader = Accept: a/b")
	s := u.store()
	if got := s.StandIns().Wget; got != "tries = 2\nheader = Accept: a/b\n" || !slices.Contains(s.Authorities(), u.home+"/ca.pem") {
		t.Errorf("got %q, and the authorities %q", got, s.Authorities())
	}
}

func TestAProjectsVariablesGetStandIns(t *testing.T) {
	u := newUser(t, "NPM_TOKEN=secret", "PASSED=secret", "PW=secret", "YARN_TOKEN=secret", "OTHER=secret")
	u.save("work/.npmrc", "//a.test/:_authToken=${NPM_TOKEN}\n//b.test/:_authToken=${PASSED}\n//c.test/:_password=\"${PW}\"\nx=${UNSET}")
	u.save("work/web/.yarnrc.yml", "npmAuthToken: ${YARN_TOKEN:-}")
	got := login.NewProject(u.home+"/work", u.env).StandIns([]string{"PASSED=secret"})
	if want := []string{"NPM_TOKEN=belay-login", "PW=YmVsYXktbG9naW4=", "YARN_TOKEN=belay-login"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	u.want(map[string]string{"https://a.test/x": ""})
}

func TestLoginsInARepositorysOwnConfig(t *testing.T) {
	const remote, token = "[remote \"origin\"]\nurl = https://a.test/x\n", "tango4sierra9echo2kilo7"
	for config, c := range map[string]struct{ hosts, secret string }{
		"[user]\nsigningkey = 3AA5C34371567BD2\n[branch \"token\"]\nmerge = refs/heads/token": {},
		"[http \"https://a.test/\"]\nextraheader =":                                           {},
		"[url \"https://b.test/\"]\ninsteadOf = https://a.test/":                              {},
		"[http \"https://b.test/\"]\nextraheader = AUTHORIZATION: basic " + token:             {"b.test", token},
		"[http \"https://*.test\"]\nextraHeader = Authorization: Bearer " + token:             {"a.test", token},
		"[http]\nextraHeader = PRIVATE-TOKEN: " + token:                                       {"a.test", token},
		"[includeIf \"gitdir:/w/.git\"]\npath = ~/runner.config":                              {"a.test", token},
		"[url \"https://" + token + "@b.test/\"]\npushInsteadOf = https://a.test/":            {"b.test", token},
		"[credential]\nhelper = \"!f() { echo password=" + token + "; }; f\"":                 {"a.test", token},
		"[credential \"b.test\"]\nhelper = store --file .git/logins":                          {"b.test", ""},
		"[lfs]\nurl = https://me:" + token + "@b.test/lfs":                                    {"b.test", token},
		"[github]\ntoken = " + token:                                                          {"", token},
	} {
		u := newUser(t)
		u.save("runner.config", "[http \"https://a.test/\"]\r\n\textraheader = AUTHORIZATION: basic "+token+"\r\n")
		u.save("work/.git/HEAD", "ref: refs/heads/main\n")
		u.save("work/.git/config", remote+config)
		repository := login.ReadRepository(u.home+"/work", u.home)
		u.remotes = repository.Remotes()
		hosts := slices.DeleteFunc([]string{"a.test", "b.test"}, func(host string) bool { return !u.store().InRemote(login.Origin("https://" + host + ":443")) })
		var secrets []string
		for _, v := range repository.Secrets() {
			secrets = append(secrets, v.Secrets()...)
		}
		if strings.Join(hosts, " ") != c.hosts || strings.Join(slices.Compact(secrets), " ") != c.secret {
			t.Errorf("%s\nhas logins for %q and the secrets %q, want %+v", config, hosts, secrets, c)
		}
	}
}
