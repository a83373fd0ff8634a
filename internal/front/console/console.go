// Package console holds the web console. It owns the page's files, and the frames in which the page
// gets a session's view. It may not fold a log itself, or act on a session except through the session API.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"time"
)

//go:embed web
var files embed.FS

// policy lets the page load only its own files and call only its own server. With no Trusted
// Types policy allowed, no script can turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Routes returns a handler for each file, by its pattern. The files hold nothing of any session, so they need no token.
func Routes() map[string]http.Handler {
	routes := map[string]http.Handler{}
	entries, _ := fs.ReadDir(files, "web") // The folder is embedded.
	for _, entry := range entries {
		pattern := "GET /console/" + entry.Name()
		if entry.Name() == "index.html" {
			pattern = "GET /{$}"
		}
		routes[pattern] = file(entry.Name())
	}
	return routes
}

// file is the handler of an embedded file, by its name.
type file string

func (f file) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, _ := files.ReadFile("web/" + string(f)) // Routes has found the file.
	h := w.Header()
	// The machine's own table of types may be wrong, and then no module would load.
	h.Set("Content-Type", map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}[path.Ext(string(f))]+"; charset=utf-8")
	h.Set("Content-Security-Policy", policy)
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("X-DNS-Prefetch-Control", "off") // The host of a model's link could carry data out.
	h.Set("Cache-Control", "no-cache")
	h.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}
