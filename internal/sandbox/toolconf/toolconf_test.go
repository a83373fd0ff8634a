package toolconf_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/sandbox/toolconf"
)

// home makes a home folder with these files, and the variables of its commands.
func home(t testing.TB, files map[string]string) (string, toolconf.Getenv) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir, func(key string) string { return map[string]string{"HOME": dir, "PASSED": "yes"}[key] }
}

func clean(t *testing.T, name, text string) (string, bool) {
	t.Helper()
	dir, get := home(t, map[string]string{name: text})
	files := toolconf.Find(get)
	i := slices.IndexFunc(files, func(f toolconf.File) bool { return f.Path == filepath.Join(dir, name) })
	if i < 0 {
		t.Fatalf("%s is not listed", name)
	}
	return files[i].Clean(get)
}

func TestSettingsStayAndSecretsGo(t *testing.T) {
	for _, c := range []struct {
		name, text string
		kept       []string
	}{
		{".npmrc", "registry=https://r.test/\n//r.test:8/a/:_authToken = \"S3CRET\"\nignore-scripts=true\n_auth=S3CRET==\n@token:registry=https://u:S3CRET@t.test/\nalways-auth=true",
			[]string{"registry=https://r.test/\n", "ignore-scripts=true", "@token:registry=https://t.test/", "always-auth=true"}},
		{".npmrc", "fund=false\n; //r.test/:_authToken=S3CRET\n", []string{"fund=false"}},
		{".npmrc", "//a.test/:_authToken=${S3CRET}\n//b.test/:_authToken=${PASSED}\n", []string{"${PASSED}"}},
		{".npmrc", "_password=S3CRET\nkey=\"-----BEGIN S3CRET\"\nproxy=http://u:p@S3CRET@p.test:1\n", []string{"proxy=http://p.test:1"}},
		{".yarnrc", "registry \"https://r.test\"\n\"//r.test/:_authToken\" \"S3CRET\"\n", []string{`registry "https://r.test"`}},
		{".yarnrc.yml", "enableScripts: false\nnpmScopes:\n  a: {npmAuthToken: S3CRET, npmRegistryServer: 'https://r.test'}\nnpmAuthIdent: >\n  S3CRET\n",
			[]string{"enableScripts: false", "https://r.test"}},
		{".yarnrc.yml", "enableScripts: false\n# npmAuthToken: S3CRET\n", []string{"enableScripts: false"}},
		{".yarnrc.yml", "a: [\nnpmAuthToken: S3CRET\n", nil},
		{".bunfig.toml", "[install]\nregistry = { url = 'https://r.test', token = 'S3CRET' }\n", []string{"https://r.test"}},
		{".config/pip/pip.conf", "[global]\nextra-index-url =\n  https://S3CRETS3CRETS3CRETS3CRET@a.test/s\n  https://u:S3CRET@b.test/s\n",
			[]string{"=\n  https://a.test/s\n  https://b.test/s"}},
		{".pypirc", "[pypi]\npassword:\n  S3CRET\nrepository = https://r.test\n", []string{"[pypi]\nrepository = https://r.test"}},
		{".config/uv/uv.toml", "[[index]]\nurl = \"https://u:S3CRET@r.test/s\"\ndefault = true\n", []string{"[[index]]", "https://r.test/s", "default = true"}},
		{".config/pypoetry/auth.toml", "[pypi-token]\npypi = 'S3CRET'\n", nil},
		{".condarc", "channels:\n- https://c.test/t/S3CRET-0123456789/main\n", []string{"https://c.test/main"}},
		{".cargo/config.toml", "[registries.a]\nindex = 'sparse+https://r.test/'\ntoken = '''\nS3CRET'''\n", []string{"sparse+https://r.test/"}},
		{".config/go/env", "GOPROXY=https://u:S3CRET@r.test,direct\n", []string{"GOPROXY=https://r.test,direct"}},
		{".config/mise/config.toml", "[tools]\nnode = '22'\n[env]\nGITHUB_TOKEN = 'S3CRET'\n", []string{"node = '22'"}},
		{".bundle/config", "BUNDLE_JOBS: '4'\nBUNDLE_GEMS__R__TEST: 'u:S3CRET'\n", []string{"BUNDLE_JOBS"}},
		{".gradle/gradle.properties", "org.gradle.jvmargs=-Xmx1g \\\n -Da=b\nsigningKey=a\\\n S3CRET\ngpr.key S3CRET\nossrhPassword: S3CRET\nrepo=https\\://u:S3CRET@r.test\n",
			[]string{"-Xmx1g \\\n -Da=b", `repo=https\://r.test`}},
		{".m2/settings.xml", `<settings><!-- <password>S3CRET</password> --><servers><server><username>S3CRET</username><password><![CDATA[S3CRET<]]></password></server></servers>` +
			`<mirrors><mirror><url>https://r.test</url></mirror></mirrors><properties><sonar.token>S3CRET</sonar.token></properties></settings>`,
			[]string{"<settings><mirrors><mirror><url>https://r.test</url></mirror></mirrors><properties></properties></settings>"}},
		{".m2/settings.xml", "<settings><servers><server><httpHeaders><value>S3CRET</value></httpHeaders></server></servers></settings>", []string{"<settings></settings>"}},
		{".gitconfig", "[user]\n\tname = A\n[url \"https://x:S3CRET@h.test/\"]\n\tinsteadOf = https://h.test/\n[http] extraHeader = Authorization: Basic S3CRET\n\tpostBuffer = 9\n" +
			"[credential]\n\thelper = \"!f() { echo password=S3CRET; }; f\"\n[github]\n\ttoken = S3CRET\n",
			[]string{"name = A", `[url "https://h.test/"]`, "[http]\n\tpostBuffer = 9"}},
		{".npmrc", "_\x00a\x00u\x00t\x00h\x00=\x00S3CRET", nil},
		{".npmrc", strings.Repeat("a=b\n", 1<<18) + "_auth=S3CRET", nil},
	} {
		for _, text := range []string{c.text, "\ufeff" + strings.ReplaceAll(c.text, "\n", "\r\n")} {
			got, differs := clean(t, c.name, text)
			if !differs || strings.Contains(got, "S3CRET") {
				t.Errorf("%s: differs is %v, and the copy is:\n%s", c.name, differs, got)
			}
			for _, want := range c.kept {
				if !strings.Contains(got, want) {
					t.Errorf("%s: the copy lacks %q:\n%s", c.name, want, got)
				}
			}
		}
	}
}

func TestAFileWithoutSecretsIsLeftAlone(t *testing.T) {
	for name, text := range map[string]string{
		".npmrc": "# The token is in the keychain.\nregistry=https://r.test/\nauth-type=web\nalways-auth=true\n//r.test/:keyfile=/k.pem\n//r.test/:_authToken=${PASSED}\n",
		".gitconfig": "[user]\n signingkey = ABCD\n email = a@b.test\n[url \"ssh://git@h.test/\"]\n insteadOf = https://h.test/\n" +
			"[credential \"https://h.test\"]\n helper =\n helper = !gh auth git-credential\n[core]\n askpass = /bin/ask\n[alias]\n l = log --format=%h\n",
		".cargo/config.toml":        "[registry]\nglobal-credential-providers = ['cargo:token']\n[build]\njobs = 2\n",
		".config/pip/pip.conf":      "[global]\nkeyring-provider = subprocess\nindex-url = https://me@r.test/\n",
		".gradle/gradle.properties": "org.gradle.daemon=true\nsigning.secretKeyRingFile=/k.gpg\n",
		".m2/settings.xml":          "<settings><servers/><offline>true</offline></settings>",
		".yarnrc.yml":               "",
	} {
		if got, differs := clean(t, name, text); differs {
			t.Errorf("%s would be replaced by:\n%s", name, got)
		}
	}
}

func TestWhatGitIncludesIsCleanedToo(t *testing.T) {
	dir, get := home(t, map[string]string{
		".gitconfig": "[include]\n\tpath = ~/a # mine\n",
		"a":          "[includeIf \"gitdir:~/w/\"]\n\tpath = \"b c\"\n[include] path = .gitconfig\n",
		"b c":        "[github]\n\ttoken = S3CRET\n",
	})
	got := slices.DeleteFunc(toolconf.WithSecrets(get), func(path string) bool { return !strings.HasPrefix(path, dir) })
	if !slices.Equal(got, []string{dir + "/b c"}) {
		t.Errorf("the files with secrets are %q", got)
	}
}
