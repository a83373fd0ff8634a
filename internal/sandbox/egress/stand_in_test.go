package egress

import (
	"io"
	"net/http"
	"net/url"
	"testing"
)

func TestAStandInReachesASOCKS4Proxy(t *testing.T) {
	users := listen(t)
	asked := make(chan string, 1)
	go func() {
		c, err := users.Accept()
		if err != nil {
			return
		}
		defer c.Close()
		request := make([]byte, len("\x04\x01\x00\x50\x7f\x00\x00\x01ann\x00"))
		_, _ = io.ReadFull(c, request)
		asked <- string(request)
		_, _ = io.WriteString(c, "\x00\x5b\x00\x00\x00\x00\x00\x00") // The proxy refuses, so nothing is dialled.
	}()
	address, err := StandIn(t.Context(), "socks4://ann:secret@"+users.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	via, _ := url.Parse(address)
	client := http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(via)}}
	answer, err := client.Get("http://127.0.0.1/")
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	if got := <-asked; got != "\x04\x01\x00\x50\x7f\x00\x00\x01ann\x00" || answer.StatusCode != http.StatusBadGateway {
		t.Errorf("the proxy was asked %q, and the answer was %s", got, answer.Status)
	}
}
