package egress

import (
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// isRead reports whether a request is known to change nothing, and to hand back no token.
// The body is its start, or all of it.
func isRead(req *http.Request, body []byte, isWhole bool) bool {
	query, err := url.ParseQuery(strings.ReplaceAll(req.URL.RawQuery, ";", "&"))
	if err != nil || changesMeaning(req.Header, query) {
		return false
	}
	place := strings.ToLower(path.Clean("/" + req.URL.Path))
	switch req.Method {
	case http.MethodGet, http.MethodHead:
		return len(body) == 0 && isReadingGet(place, query)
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
		if name = strings.ToLower(name); name == "_method" || strings.Contains(name, "method-override") {
			return true
		}
	}
	return false
}

func isReadingGet(place string, query url.Values) bool {
	startsPush := slices.Contains(query["service"], "git-receive-pack")
	if isGraphQL(place) {
		return len(query["query"]) == 1 && onlyQueries(query.Get("query"))
	}
	return !startsPush && !handsOutTokens(place)
}

// handsOutTokens knows the places where registries and forges trade a login for a token, or show one.
func handsOutTokens(place string) bool {
	folder, name := path.Split(place)
	if strings.Contains(folder, "/api/npm/") && path.Base(folder) == "auth" {
		return true // Artifactory prints an .npmrc for a scope here.
	}
	names := []string{
		"token", "tokens", "access_token", "access_tokens", "accesstoken", "user-token", "apikey", "api-key", "encryptedpassword",
		"auth", "authorize", "authenticate", "login",
	}
	// In these places people choose the name.
	isPackage := strings.HasPrefix(path.Base(folder), "@") || path.Base(folder) == "simple"
	isRepository := path.Base(path.Dir(path.Dir(place))) == "repos"
	isSource := strings.Contains(folder, "/contents/") || strings.Contains(folder, "/repository/files/")
	return slices.Contains(names, name) && !isPackage && !isRepository && !isSource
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

// isLFSDownload refuses a repeated key, even in another case, since servers differ on which they take.
func isLFSDownload(body []byte) bool {
	var batch struct {
		Operation string `json:"operation,case:ignore"`
	}
	return json.Unmarshal(body, &batch) == nil && batch.Operation == "download"
}

// isGraphQLRead refuses any other key, such as one that names a stored document.
func isGraphQLRead(body []byte) bool {
	var request struct {
		Query         string  `json:"query"`
		Variables     any     `json:"variables"`
		OperationName *string `json:"operationName"`
	}
	return json.Unmarshal(body, &request, json.RejectUnknownMembers(true)) == nil && onlyQueries(request.Query)
}
