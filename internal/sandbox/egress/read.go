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

// onlyQueries reports whether a GraphQL document defines queries and fragments, and nothing else.
func onlyQueries(document string) bool {
	// Servers disagree on where comments and block strings end, so one of those could hide an operation.
	isAmbiguous := strings.Contains(document, "#") || strings.Contains(document, `"""`)
	if isAmbiguous && (strings.Contains(document, "mutation") || strings.Contains(document, "subscription")) {
		return false
	}
	var open []byte // open holds the brackets that have yet to be closed.
	inDefinition, definitions := false, 0
	for rest := document; ; {
		token, after, ok := nextToken(rest)
		rest = after
		switch {
		case !ok, token == "tempCloneToken":
			return false
		case token == "":
			return definitions > 0 && !inDefinition
		case !inDefinition && token != "query" && token != "fragment" && token != "{":
			return false
		}
		inDefinition = true
		if i := strings.Index("{([", token); i >= 0 {
			open = append(open, "})]"[i])
		} else if strings.Contains("})]", token) {
			if len(open) == 0 || open[len(open)-1] != token[0] {
				return false
			}
			open = open[:len(open)-1]
			if token == "}" && len(open) == 0 {
				inDefinition = false
				definitions++
			}
		}
	}
}

// nextToken gives a name, a number, a string or one mark, and nothing at the end.
func nextToken(text string) (token, rest string, ok bool) {
	for {
		text = strings.TrimLeft(text, " \t\r\n,\ufeff")
		if !strings.HasPrefix(text, "#") {
			break
		}
		end := strings.IndexAny(text, "\r\n")
		if end < 0 {
			end = len(text)
		}
		text = text[end:]
	}
	end := 0
	for end < len(text) && isNameByte(text[end]) {
		end++
	}
	switch {
	case text == "" || end > 0:
	case text[0] == '"':
		end = stringEnd(text)
	case strings.IndexByte("!$&().:=@[]{|}+-", text[0]) >= 0:
		end = 1
	}
	return text[:end], text[end:], end > 0 || text == ""
}

func isNameByte(c byte) bool {
	return c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// stringEnd gives the length of the string that text starts with, or 0 if it is not closed.
func stringEnd(text string) int {
	const block = `"""`
	if strings.HasPrefix(text, block) {
		for i := len(block); i < len(text); i++ {
			if strings.HasPrefix(text[i:], `\`+block) {
				i += len(block)
			} else if strings.HasPrefix(text[i:], block) {
				return i + len(block)
			}
		}
		return 0
	}
	for i := 1; i < len(text) && text[i] != '\n' && text[i] != '\r'; i++ {
		if text[i] == '"' {
			return i + 1
		}
		if text[i] == '\\' {
			i++
		}
	}
	return 0
}
