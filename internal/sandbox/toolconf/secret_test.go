package toolconf_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox/toolconf"
)

func wantCleaned(t *testing.T, name, text string, kept ...string) string {
	t.Helper()
	got, differs := clean(t, name, text)
	if !differs || strings.Contains(got, "S3CRET") {
		t.Errorf("%s: differs is %v, and the copy is:\n%s", name, differs, got)
	}
	for _, want := range kept {
		if !strings.Contains(got, want) {
			t.Errorf("%s: the copy lacks %q:\n%s", name, want, got)
		}
	}
	return got
}

func TestATokenInPlaceOfANameGoes(t *testing.T) {
	wantCleaned(t, ".config/pip/pip.conf", "[global]\nindex-url = https://aS3CRET12@a.test/s\nfind-links = https://u:a/S3CRET@b.test/s https://developer42@c.test:8/@a\n",
		"https://a.test/s", "https://b.test/s", "https://developer42@c.test:8/@a")
	wantCleaned(t, ".gemrc", ":sources:\n- https://shortS3CRET1234@g.test/me/\n", "https://g.test/me/")
}

func TestAPasswordWithPunctuationGoes(t *testing.T) {
	for _, login := range []string{"me:it's-S3CRET", `me:S3CRET"2`, "me:12'S3CRET", "me:<S3CRET>", "o'neil:S3CRET"} {
		url := "https://" + login + "@a.test/s"
		wantCleaned(t, ".config/pip/pip.conf", "[global]\nindex-url = "+url+"\n", "https://a.test/s")
		wantCleaned(t, ".npmrc", "registry="+url+"\n", "https://a.test/s")
		wantCleaned(t, ".config/uv/uv.toml", "index-url = '''"+url+"'''\n", "https://a.test/s")
	}
	wantCleaned(t, ".bashrc", `export INDEX='https://me:it'\''s-S3CRET@a.test/s'`+"\n", "'https://a.test/s'")
	const neighbours = "<url>https://a.test:8080</url><email>me@b.test</email>"
	wantCleaned(t, ".m2/settings.xml", neighbours+"<url>https://me:it's-S3CRET@c.test</url>", neighbours, "https://c.test")
}

func TestToolsAndAliasesNamedLikeSecretsStay(t *testing.T) {
	wantCleaned(t, ".config/mise/config.toml", "[tools]\n1password-cli = '2.1'\ngit-secret = '1.2'\n[env]\nA_KEY = 'S3CRET'\n[tasks.a.env]\nA_TOKEN = 'S3CRET'\n",
		"1password-cli", "git-secret")
	wantCleaned(t, ".gitconfig", "[alias]\npass = push\nkey = log -1\nup = !curl -d token=S3CRET\n[github]\ntoken = S3CRET\n", "pass = push", "key = log -1")
}

func TestDownloadersLoseTheirPasswords(t *testing.T) {
	wantCleaned(t, ".wgetrc", "tries = 3\npassword=S3CRET\nproxy_passwd = S3CRET\nheader = Authorization: Basic S3CRET\nhttp_proxy = me:S3CRET@p.test:1\n", "tries = 3")
	for _, line := range []string{
		`user = "me:S3CRET"`, "-u me:S3CRET", "-ume:S3CRET", "-u :S3CRET", "--proxy-user me:S3CRET", "# user: me:S3CRET", "oauth2-bearer = S3CRET",
		`-H "X-Api-Key: S3CRET"`, "cert = a.pem:S3CRET", "--pass S3CRET", "proxy-pass = S3CRET",
	} {
		wantCleaned(t, ".curlrc", "user-agent = \"a: b\"\n"+line+"\n", "user-agent")
	}
}

const ordinaryStartup = `# Don't put a token here.
export PATH="$HOME/bin:$PATH" EDITOR=vi MAX_TOKENS=4096
export GH_TOKEN=$(echo made) NPM_TOKEN="$GH_TOKEN" API_KEY=your-key-here
alias pass='gopass'
alias key="ssh-add -l"
f() { local key=up token="$1"; grep "TOKEN=" "$token" | sort --key=2; }
`

func TestStartupFilesLoseTheirSecretsAndStillRun(t *testing.T) {
	for _, name := range []string{".bashrc", ".zshenv", ".profile", ".bashrc.d/work"} {
		got := wantCleaned(t, name, ordinaryStartup+`if true; then
  export STRIPE_KEY=S3CRET A=b
fi
B_TOKEN='it'\''s S3CRET'; export C_PASSWORD="two
S3CRET \" lines" # D_SECRET=S3CRET
export URL="postgres://me:a/S3CRET@db/app" DSN='app:S3CRET@tcp(db)/app' OPTS="-Xmx1g -Da.password=S3CRET"
alias up='E_TOKEN=S3CRET curl -H "Authorization: Bearer S3CRET" --password S3CRET'
`, ordinaryStartup, "-Xmx1g")
		cmd := exec.CommandContext(t.Context(), "sh", "-c", got+`echo "$STRIPE_KEY $A $B_TOKEN."`)
		cmd.Env = []string{"STRIPE_KEY=passed"}
		if out, err := cmd.CombinedOutput(); err != nil || string(out) != "passed b .\n" {
			t.Errorf("the copy printed %q, %v:\n%s", out, err, got)
		}
	}
	wantCleaned(t, ".config/fish/conf.d/a.fish", "set -gx EDITOR vi\nset --export A_TOKEN 'S3CRET'\n", "set -gx EDITOR vi")
	wantCleaned(t, ".config/fish/fish_variables", "SETUVAR --export A_TOKEN:S3CRET\n")
	wantCleaned(t, ".cshrc", "setenv A_TOKEN S3CRET\n")
	if got, differs := clean(t, ".bashrc", ordinaryStartup+"set -gx A_TOKEN (pass show a)\n"); differs {
		t.Errorf("a file without secrets would be replaced by:\n%s", got)
	}
}

func TestWhatAStartupFileRunsIsCleanedToo(t *testing.T) {
	dir, get := home(t, map[string]string{".zshrc": "[ -f ~/a ] && . ~/a\n", "a": "source \"$HOME/b\"; source ~/.zshrc\n", "b": "export A_TOKEN=S3CRET\n"})
	got := slices.DeleteFunc(toolconf.WithSecrets(get), func(path string) bool { return !strings.HasPrefix(path, dir) })
	if !slices.Equal(got, []string{dir + "/b"}) {
		t.Errorf("the files with secrets are %q", got)
	}
}

func BenchmarkWithSecrets(b *testing.B) {
	_, get := home(b, map[string]string{".bashrc": strings.Repeat(ordinaryStartup, 16)})
	for b.Loop() {
		toolconf.WithSecrets(get)
	}
}
