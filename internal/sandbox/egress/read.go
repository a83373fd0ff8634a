package egress

import (
	"mime"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
)

// isRead reports whether a request is known to change nothing, and to hand back no token.
// The body is the start of the request's, or all of it if isWhole is set. If isPackage is set,
// the path ends in a package's name, which may be any word.
func isRead(req *http.Request, body []byte, isWhole, isPackage bool) bool {
	query, err := url.ParseQuery(strings.ReplaceAll(req.URL.RawQuery, ";", "&"))
	if err != nil || changesMeaning(req.Header, query) {
		return false
	}
	place := strings.ToLower(path.Clean("/" + req.URL.Path))
	switch req.Method {
	case http.MethodGet, http.MethodHead:
		return len(body) == 0 && isReadingGet(place, query, isPackage)
	case http.MethodPost:
		return len(query) == 0 && isReadingPost(place, req.Header, body, isWhole)
	}
	return false
}

// changesMeaning reports whether a server may take a request for one with another method or path.
func changesMeaning(header http.Header, query url.Values) bool {
	for name := range header {
		name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
		overrides := strings.Contains(name, "method") || strings.Contains(name, "override")
		if overrides || slices.Contains([]string{"upgrade", "x-original-url", "x-rewrite-url"}, name) {
			return true
		}
	}
	for name := range query {
		name = strings.ToLower(name)
		if name == "_method" || strings.Contains(name, "method-override") {
			return true
		}
	}
	return false
}

func isReadingGet(place string, query url.Values, isPackage bool) bool {
	startsPush := slices.Contains(query["service"], "git-receive-pack")
	if isGraphQL(place) {
		return len(query["query"]) == 1 && onlyQueries(query.Get("query"))
	}
	return !startsPush && !handsOutTokens(place, isPackage)
}

// handsOutTokens knows the places where registries and forges trade a login for a token, or show one.
func handsOutTokens(place string, isPackage bool) bool {
	folder, name := path.Split(place)
	if strings.HasSuffix(place, "/api/npm/auth") || strings.Contains(folder, "/api/npm/") && path.Base(folder) == "auth" {
		return true // Artifactory prints an .npmrc here.
	}
	names := []string{
		"token", "tokens", "access_token", "access_tokens", "accesstoken", "user-token", "apikey", "api-key", "encryptedpassword",
		"auth", "authorize", "authenticate", "login",
	}
	return slices.Contains(names, name) && !isPackage && !chosenNames().MatchString(place)
}

// chosenNames matches the paths whose last name people choose.
var chosenNames = sync.OnceValue(func() *regexp.Regexp {
	const inRepository = `(contents|files|branches|tags|commits|compare|git|labels|releases|readme|raw|blob|tree|src|refs|archive|tarball|zipball)/`
	return regexp.MustCompile(strings.Join([]string{
		`/(@[^/]+|simple|crates|gems|orgs|labels|topics|environments|packages/npm|api/npm/[^/]+)/[^/]+$`,
		`/repos/[^/]+/[^/]+$`,
		`/(repos/[^/]+/[^/]+|repositories/[^/]+/[^/]+|repository|-)/` + inRepository,
		`/(to/ke/tokens?|au/th/auth(orize|enticate)?|lo/gi/login|ap/ik/apikey|ap/i-/api-key)$`, // Cargo's index files a crate under its first letters.
	}, "|"))
})

// isPush reports whether a request is part of a push by git or Git LFS.
func isPush(req *http.Request) (bool, error) {
	place := strings.ToLower(path.Clean("/" + req.URL.Path))
	switch {
	case strings.HasSuffix(place, "/info/refs"):
		return slices.Contains(req.URL.Query()["service"], "git-receive-pack"), nil
	case strings.HasSuffix(place, "/info/lfs/objects/batch"):
		body, isWhole, err := holdBody(req)
		return !isWhole || !isLFSDownload(body), err
	}
	return req.Method == http.MethodPost && strings.HasSuffix(place, "/git-receive-pack"), nil
}

func isGraphQL(place string) bool { return place == "/graphql" || place == "/api/graphql" }

func isReadingPost(place string, header http.Header, body []byte, isWhole bool) bool {
	media, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if len(header.Values("Content-Type")) != 1 {
		return false
	}
	ends := func(end string) bool { return strings.HasSuffix(place, end) }
	canBeJudged := isWhole && header.Get("Content-Encoding") == ""
	switch {
	case ends("/git-upload-pack"):
		return media == "application/x-git-upload-pack-request"
	case ends("/-/npm/v1/security/advisories/bulk"), ends("/-/npm/v1/security/audits"), ends("/-/npm/v1/security/audits/quick"):
		return media == "application/json"
	case ends("/info/lfs/locks/verify"):
		return media == "application/vnd.git-lfs+json"
	case ends("/info/lfs/objects/batch"):
		return media == "application/vnd.git-lfs+json" && canBeJudged && isLFSDownload(body)
	case isGraphQL(place):
		return media == "application/json" && canBeJudged && isGraphQLRead(body)
	}
	return false
}

// isLFSDownload reports whether a batch only downloads. It refuses a repeated key, even in another case,
// since servers differ on which they take.
func isLFSDownload(body []byte) bool {
	var batch struct {
		Operation string `json:"operation,case:ignore"`
	}
	return json.Unmarshal(body, &batch) == nil && batch.Operation == "download"
}

// isGraphQLRead reports whether a request has only queries. It refuses an unknown key, which could name a stored document.
func isGraphQLRead(body []byte) bool {
	var request struct {
		Query         string  `json:"query"`
		Variables     any     `json:"variables"`
		OperationName *string `json:"operationName"`
	}
	return json.Unmarshal(body, &request, json.RejectUnknownMembers(true)) == nil && onlyQueries(request.Query)
}
