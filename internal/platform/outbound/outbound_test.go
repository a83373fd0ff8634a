package outbound

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestProxyIsChosenAsCurlChoosesIt(t *testing.T) {
	const direct, refused = "direct", "refused"
	for _, c := range []struct{ env, url, want string }{
		{"", "https://a.invalid", direct},
		{"ALL_PROXY=http://p:1", "https://a.invalid", "http://p:1"},
		{"all_proxy=p:1\r", "http://a.invalid", "http://p:1"},
		{"ALL_PROXY=socks5h://me:pw@p:1", "https://a.invalid", "socks5h://me:pw@p:1"},
		{"ALL_PROXY=socks://p:1/", "https://a.invalid", "socks5://p:1/"},
		{"ALL_PROXY=socks5://p:1 https_proxy=http://q:2", "https://a.invalid", "http://q:2"},
		{"ALL_PROXY=socks5://p:1 https_proxy=http://q:2", "http://a.invalid", "socks5://p:1"},
		{"ALL_PROXY=http://p:1 no_proxy=.invalid", "https://a.invalid", direct},
		{"ALL_PROXY=http://p:1", "http://127.0.0.1:11434", direct},
		{"ALL_PROXY=socks4://p:1", "https://a.invalid", refused},
		{"HTTPS_PROXY=http://me:50%@p:1", "https://a.invalid", refused},
		{"ALL_PROXY=socks4://p:1", "http://localhost:8080", direct},
	} {
		env := map[string]string{}
		for entry := range strings.SplitSeq(c.env, " ") {
			name, value, _ := strings.Cut(entry, "=")
			env[name] = value
		}
		req, _ := http.NewRequest(http.MethodGet, c.url, nil)
		got := direct
		if proxy, err := ProxyIn(func(name string) string { return env[name] })(req); err != nil {
			got = refused
		} else if proxy != nil {
			got = proxy.String()
		}
		if got != c.want {
			t.Errorf("with %q, %s is %s; want %s", c.env, c.url, got, c.want)
		}
	}
}

func TestNoClientUsesTheStandardProxySettings(t *testing.T) {
	standard := regexp.MustCompile(`http\.(ProxyFromEnvironment|DefaultTransport|DefaultClient|Get\(|Post\()`)
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		isProduct := strings.HasSuffix(path, ".go") && !strings.Contains(path, "test") && !strings.Contains(path, "outbound")
		if err != nil || !isProduct {
			return err
		}
		source, err := os.ReadFile(path)
		if found := standard.Find(source); found != nil {
			t.Errorf("%s uses %s, which ignores ALL_PROXY; use package outbound", path, found)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
