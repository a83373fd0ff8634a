package keyrelay_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/belay/belay/internal/guard/keyrelay"
	"github.com/belay/belay/internal/platform/outbound"
)

const key = "dummy-key-for-tests"

// provider records the last request, and quotes the key when it refuses one.
func provider(t *testing.T) (url string, last func() string) {
	heard := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard <- fmt.Sprint(r.RequestURI, " ", r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"), r.Header.Get("X-Note"), string(body))
		if strings.HasSuffix(r.URL.Path, "/refuse") {
			w.Header().Set("X-Refused", r.Header.Get("Authorization"))
			http.Error(w, "bad key: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, func() string {
		select {
		case request := <-heard:
			return request
		default:
			return "nothing"
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serve(t *testing.T, r *keyrelay.Relay) int {
	port, stop, err := r.Serve()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return port
}

func post(url, header, value string) string {
	req := must(http.NewRequest(http.MethodPost, url, nil))
	req.Header.Set(header, value)
	resp := must(new(http.Transport).RoundTrip(req))
	defer resp.Body.Close()
	return fmt.Sprint(resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body))))
}

func TestTheKeyGoesOnlyToItsEndpoint(t *testing.T) {
	url, last := provider(t)
	r := new(keyrelay.Relay)
	ours, theirs := must(r.Lend(url+"/api/v1", keyrelay.Fixed(key))), must(r.Lend(url+"/other", keyrelay.Fixed("another-dummy-key")))
	base := r.Redirect(url+"/api/v1", serve(t, r))
	for _, c := range []struct{ path, header, value, want string }{
		{"/chat?a=%2F", "Authorization", "Bearer " + ours, "/api/v1/chat?a=%2F Bearer " + key},
		{"/a%2Fb", "X-Api-Key", ours, "/api/v1/a%2Fb " + key},
		{"/chat?key=" + ours, "Accept", "", "/api/v1/chat?key=" + key + " "},
		{"/chat", "X-Note", ours, "/api/v1/chat " + ours},
		{"/chat", "X-Api-Key", theirs, "/api/v1/chat " + theirs},
		{"/chat", "X-Api-Key", "its-own-login", "/api/v1/chat its-own-login"},
		{"/../../other", "X-Api-Key", ours, "nothing"},
		{"/%2e%2e/%2e%2e/other", "X-Api-Key", ours, "nothing"},
	} {
		post(base+c.path, c.header, c.value)
		if got := last(); got != c.want {
			t.Errorf("%s: got %q, want %q", c.path, got, c.want)
		}
	}
	if answer := post(base+"/refuse", "Authorization", ours); strings.Contains(answer, key) || !strings.Contains(answer, "bad key: "+ours) {
		t.Errorf("the refusal is %s", answer)
	}
}

func TestItGoesThroughThePersonsProxy(t *testing.T) {
	proxy, last := provider(t)
	r := new(keyrelay.Relay)
	r.Proxy = outbound.ProxyIn(func(name string) string { return map[string]string{"ALL_PROXY": proxy}[name] })
	placeholder := must(r.Lend("http://provider.test/v1", keyrelay.Fixed(key)))
	post(r.Redirect("http://provider.test/v1/chat", serve(t, r)), "X-Api-Key", placeholder)
	if got := last(); got != "http://provider.test/v1/chat "+key {
		t.Errorf("the proxy got %q", got)
	}
}

func TestAnswersAreStreamed(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "first")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	r := new(keyrelay.Relay)
	must(r.Lend(server.URL, keyrelay.Fixed(key)))
	resp := must(http.Get(r.Redirect(server.URL, serve(t, r))))
	defer resp.Body.Close()
	if line := must(bufio.NewReader(resp.Body).ReadString('\n')); line != "first\n" {
		t.Errorf("got %q", line)
	}
}

func TestRedirectLeavesOtherAddressesAlone(t *testing.T) {
	r := new(keyrelay.Relay)
	must(r.Lend("https://a.test/v1/", keyrelay.Fixed(key)))
	got := r.Redirect(`{"url":"https://a.test"} https://a.test/v1 https://a.test.b.test https://a.test:8/v1`, 9)
	if want := `{"url":"http://127.0.0.1:9/0-a.test"} http://127.0.0.1:9/0-a.test/v1 https://a.test.b.test https://a.test:8/v1`; got != want {
		t.Errorf("got %s", got)
	}
	if _, err := r.Lend("https://me:pw@a.test", keyrelay.Fixed(key)); err == nil {
		t.Error("an endpoint with a password was taken")
	}
}
