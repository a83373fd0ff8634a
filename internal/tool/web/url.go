package web

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"

	"github.com/belay/belay/internal/sandbox"
)

// maxURL is as long a URL as servers commonly take, and as a person can be asked to read.
const maxURL = 8 << 10

// parseGiven reads a URL as a model writes it: perhaps in angle brackets, or with no scheme.
func parseGiven(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "<") && strings.HasSuffix(text, ">") {
		text = text[1 : len(text)-1]
	}
	if len(text) > maxURL {
		return nil, fmt.Errorf("the URL has %d bytes, over the limit of %d", len(text), maxURL)
	}
	if startsWithHost(text) {
		text = "https://" + strings.TrimPrefix(text, "//")
	}
	u, err := parseReference(text)
	if err != nil {
		return nil, fmt.Errorf("%.200q is not a URL: %w", text, errors.Unwrap(err))
	}
	return clean(u)
}

// startsWithHost reports whether text lacks only its scheme, as "example.com:8080/docs" does.
func startsWithHost(text string) bool {
	authority, _, _ := strings.Cut(strings.TrimPrefix(text, "//"), "/")
	authority, _, _ = strings.Cut(authority, "?")
	name, port, hasPort := strings.Cut(authority, ":")
	if _, err := strconv.ParseUint(port, 10, 16); hasPort && err != nil {
		return false
	}
	return strings.Index(name, ".") > 0 || name == "localhost"
}

// parseReference reads a URL or a relative one. As a browser does, it takes a "%" that starts no escape for itself.
func parseReference(text string) (*url.URL, error) {
	var b strings.Builder
	for i := range len(text) {
		b.WriteByte(text[i])
		if text[i] == '%' && !startsEscape(text[i:]) {
			b.WriteString("25")
		}
	}
	return url.Parse(b.String())
}

func startsEscape(text string) bool {
	if len(text) < len("%00") {
		return false
	}
	_, err := strconv.ParseUint(text[1:3], 16, 8)
	return err == nil
}

// clean gives an absolute URL as it is judged, shown and sent: in ASCII, with its host in the spelling that rules match.
func clean(given *url.URL) (*url.URL, error) {
	u := *given
	switch {
	case u.Scheme == "file":
		return nil, errors.New("only http and https URLs can be fetched; use the read tool for a file")
	case u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return nil, fmt.Errorf("%.200q is not an http or https URL, such as https://example.com/page", u.Redacted())
	case u.User != nil:
		return nil, errors.New("the URL has a login before its host, and web_fetch sends none")
	}
	host, ok := cleanHost(u.Hostname())
	if !ok {
		return nil, fmt.Errorf("%.300q is not a host's name or address", u.Hostname())
	}
	port := u.Port()
	if number, err := strconv.ParseUint(port, 10, 16); port != "" && (err != nil || number == 0) {
		return nil, fmt.Errorf("the port %.20s is not between 1 and 65535", port)
	}
	u.Host = strings.TrimSuffix(net.JoinHostPort(host, port), ":")
	u.RawQuery = escapeQuery(u.RawQuery)
	return &u, nil
}

func cleanHost(name string) (string, bool) {
	if host, ok := sandbox.CleanHost(name); ok {
		return host, true
	}
	ascii, err := idna.Lookup.ToASCII(name)
	if err != nil {
		return "", false
	}
	return sandbox.CleanHost(ascii)
}

// escapeQuery escapes what cannot stand in a request's first line, and leaves the rest as it was written.
func escapeQuery(query string) string {
	var b strings.Builder
	for _, c := range []byte(query) {
		if c <= ' ' || c >= utf8.RuneSelf || strings.IndexByte(`"<>`, c) >= 0 {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}
